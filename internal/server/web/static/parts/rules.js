// A job's rules in plain words.
import { h } from '../core/dom.js';
import { plural, quoted } from '../core/format.js';
import { code, muted } from './widgets.js';

/** @typedef {import('../core/dom.js').Leaf} Leaf */

/** @type {Record<string, string>} */
const verbs = {
  LABEL_EXISTS: 'is set', LABEL_NOT_EXISTS: 'is not set', LABEL_IN: 'is', LABEL_NOT_IN: 'is set and is not', LABEL_NONE_OF: 'is not',
  LABEL_GT: 'is above', LABEL_GE: 'is at least', LABEL_LT: 'is below', LABEL_LE: 'is at most',
};

/** @type {Record<string, string>} */
const strengths = { REQUIRED: 'Must', REQUIRED_ANTI: 'Never', PREFERRED: 'Prefers', PREFERRED_ANTI: 'Avoids' };

/**
 * @param {Leaf[][]} parts
 * @param {string} word
 */
const joined = (parts, word) => parts.flatMap((part, i) => (i ? [word, ...part] : part));

/** @param {Api.Operator[]} operators */
const test = (operators) =>
  joined(operators.map(({ op, key, values }) =>
    [code(key), ` ${verbs[op]}`, values.length > 0 && ' ', ...joined(values.map((value) => [code(quoted(value))]), ' or ')]), ' and ');

/** @param {string} scope */
const domain = (scope) => (scope && scope !== 'node' ? code(scope) : 'node');

/** @param {Api.Operator[]} match */
const counted = (match) => (match.length ? [' whose label ', ...test(match)] : [' of this job']);

/** @param {Api.Rule} rule */
const place = ({ kind, operators, scope, mutual }) =>
  kind === 'RESOURCE'
    ? ['a node where ', ...test(operators)]
    : ['a ', domain(scope), ' with instances whose label ', ...test(operators), mutual && ' (and keeps them away later)'];

/** @param {Api.Spec} spec */
export function rulesInWords(spec) {
  /** @type {[string, Leaf[]][]} */
  const lines = [];
  // Rules of one kind and type are alternatives, so they share a sentence.
  for (const group of Map.groupBy(spec.affinities, ({ kind, type }) => kind + type).values()) {
    const { type } = group[0];
    const ordered = type === 'REQUIRED' ? spec.requiredPriority : type === 'PREFERRED' && spec.preferredPriority !== false;
    const verb = { REQUIRED: 'run on ', REQUIRED_ANTI: 'runs on ' }[type];
    lines.push([strengths[type], [verb, ...joined(group.map(place), ordered ? '; failing that, ' : '; or ')]]);
  }
  if (spec.preferredAntiOtherLabels) lines.push(['Fails', ['at once rather than miss a preference']]);
  for (const { match, per, min, max } of spec.limits) {
    if (min) lines.push(['Needs', [`at least ${plural(min, 'instance')}`, ...counted(match), ' on its ', domain(per), ' already']]);
    if (max !== undefined) lines.push(['Allows', [`at most ${plural(max, 'instance')}`, ...counted(match), ' on each ', domain(per)]]);
  }
  for (const { over, maxSkew, match } of spec.spread) {
    lines.push(['Spreads', ['the instances', ...counted(match), ' over each ', domain(over), maxSkew ? `, never more than ${maxSkew} apart` : ', where it can']]);
  }
  for (const scope of spec.pack) lines.push(['Packs', ['the instances into one ', domain(scope), ', or as few as it can']]);
  if (spec.together) lines.push(['Starts', ['all at once in one ', domain(spec.together), ', or not at all']]);
  else if (spec.gang) lines.push(['Starts', ['all at once, or not at all']]);
  if (spec.tolerate.length) lines.push(['May use', ['nodes dedicated to ', ...joined(spec.tolerate.map((value) => [code(value)]), ' or ')]]);
  if (!lines.length) return muted('None: any node with room will do.');
  return h('ul', { class: 'rules' }, lines.map(([word, rest]) => h('li', {}, h('b', {}, `${word} `), h('span', {}, rest))));
}
