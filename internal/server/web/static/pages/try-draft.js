// A job that is being tried, and its three forms: the API's, the CLI's and a file's.
import { shellWord } from '../core/format.js';

export const fields = /** @type {const} */ (['name', 'count', 'cpu', 'memory', 'gpu', 'spread', 'together', 'label', 'tolerate', 'command']);

/** @typedef {{word: string, text: string}} DraftRule */
/** @typedef {Record<typeof fields[number], string> & {rules: DraftRule[]}} Draft */

/** The eight rules: the word of flags and files, the menu's text, the kind and the type. */
export const ruleWords = [
  ['on', 'Must be on', 'RESOURCE', 'REQUIRED'],
  ['not-on', 'Never on', 'RESOURCE', 'REQUIRED_ANTI'],
  ['prefer-on', 'Prefer on', 'RESOURCE', 'PREFERRED'],
  ['prefer-not-on', 'Prefer not on', 'RESOURCE', 'PREFERRED_ANTI'],
  ['with', 'Must be with', 'INSTANCE', 'REQUIRED'],
  ['not-with', 'Never with', 'INSTANCE', 'REQUIRED_ANTI'],
  ['prefer-with', 'Prefer with', 'INSTANCE', 'PREFERRED'],
  ['prefer-not-with', 'Prefer not with', 'INSTANCE', 'PREFERRED_ANTI'],
];

/** @param {Draft} draft */
const resourcesOf = (draft) => Object.entries({ cpu: draft.cpu, memory: draft.memory, gpu: draft.gpu }).filter(([, amount]) => amount);

/**
 * All three forms are made from these lists, so none can read a comma otherwise. In a label, only one before another key and colon ends it.
 * @param {Draft} draft
 */
function listsOf(draft) {
  const split = (/** @type {string} */ text, /** @type {RegExp} */ between) => [...new Set(text.split(between).map((item) => item.trim()))].filter(Boolean);
  return { label: split(draft.label, /,(?=[^,]*:)/), tolerate: split(draft.tolerate, /,/), spread: split(draft.spread, /,/) };
}

/**
 * Reads rack, or rack=2, as --spread does.
 * @param {string} text
 */
function spreadOf(text) {
  const [, over, maxSkew] = /^(.*?)\s*=([1-9]\d{0,8})$/.exec(text) ?? [];
  return maxSkew ? { over, maxSkew: Number(maxSkew) } : { over: text };
}

/** @param {Draft} draft */
export const toSpec = (draft) => ({
  name: draft.name,
  count: Number(draft.count),
  ...(draft.command ? { command: ['sh', '-c', draft.command] } : { hold: true }),
  resources: Object.fromEntries(resourcesOf(draft)),
  labels: listsOf(draft).label,
  tolerate: listsOf(draft).tolerate,
  spread: listsOf(draft).spread.map(spreadOf),
  together: draft.together,
  affinities: draft.rules.map(({ word, text }) => {
    const [, , kind, type] = ruleWords.find(([known]) => known === word) ?? [];
    return { kind, type, selector: text };
  }),
});

/**
 * A job from the console has no directory to start in, and the CLI would give it its own.
 * @param {Draft} draft
 * @param {boolean} replace
 */
export function toCommand(draft, replace) {
  const values = { ...draft, ...listsOf(draft) };
  const flags = [
    ...fields.filter((field) => field !== 'command').flatMap((field) => [values[field]].flat().map((value) => [field, value])),
    ...draft.rules.map(({ word, text }) => [word, text]),
  ].filter(([, value]) => value).map(([flag, value]) => `--${flag} ${shellWord(value)}`);
  return [`berth run -d${replace ? ' --replace' : ''}`, ...flags, draft.command ? `--scratch -- sh -c ${shellWord(draft.command)}` : '--hold'].join(' ');
}

/**
 * @param {Draft} draft
 * @param {boolean} replace
 */
export function toYaml(draft, replace) {
  // JSON's strings are YAML's too.
  const scalar = (/** @type {string} */ text) => (/^\w[\w./=-]*$/.test(text) && !/^null$/i.test(text) ? text : JSON.stringify(text));
  const flow = (/** @type {[string, string | number][]} */ pairs) => `{${pairs.map(([key, value]) => `${key}: ${scalar(String(value))}`).join(', ')}}`;
  const { labels, tolerate, spread } = toSpec(draft);
  return [
    replace && '# Run this with --replace.',
    draft.name && `name: ${scalar(draft.name)}`,
    draft.count && `count: ${scalar(draft.count)}`,
    draft.command ? `command: ${scalar(draft.command)}` : 'hold: true',
    draft.command && 'submitDir: scratch',
    resourcesOf(draft).length > 0 && `resources: ${flow(resourcesOf(draft))}`,
    labels.length > 0 && `labels: [${labels.map(scalar).join(', ')}]`,
    tolerate.length > 0 && `tolerate: [${tolerate.map(scalar).join(', ')}]`,
    draft.together && `together: ${scalar(draft.together)}`,
    spread.length > 0 && `spread: [${spread.map((item) => flow(Object.entries(item))).join(', ')}]`,
    draft.rules.length > 0 && 'affinities:',
    ...draft.rules.map(({ word, text }) => `  - ${word}: ${scalar(text)}`),
  ].filter(Boolean).map((line) => `${line}\n`).join('');
}
