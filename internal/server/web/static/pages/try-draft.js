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

/** @param {string} text */
const listOf = (text) => (text ? [text] : []);

/** @param {Draft} draft */
export const toSpec = (draft) => ({
  name: draft.name,
  count: Number(draft.count || 1),
  ...(draft.command ? { command: ['sh', '-c', draft.command] } : { hold: true }),
  resources: Object.fromEntries(resourcesOf(draft)),
  labels: listOf(draft.label),
  tolerate: listOf(draft.tolerate),
  spread: listOf(draft.spread).map((over) => ({ over })),
  together: draft.together,
  affinities: draft.rules.map(({ word, text }) => {
    const [, , kind, type] = ruleWords.find(([known]) => known === word) ?? [];
    return { kind, type, selector: text };
  }),
});

/** @param {Draft} draft */
export function toCommand(draft) {
  const flags = [
    ...fields.filter((field) => field !== 'command').map((field) => [field, draft[field]]),
    ...draft.rules.map(({ word, text }) => [word, text]),
  ].filter(([, value]) => value).map(([flag, value]) => `--${flag} ${shellWord(value)}`);
  return ['berth run -d', ...flags, draft.command ? `-- sh -c ${shellWord(draft.command)}` : '--hold'].join(' ');
}

/** @param {Draft} draft */
export function toYaml(draft) {
  // JSON's strings are YAML's too.
  const scalar = (/** @type {string} */ text) => (/^\w[\w./=-]*$/.test(text) && !/^null$/i.test(text) ? text : JSON.stringify(text));
  const asked = resourcesOf(draft).map(([name, amount]) => `${name}: ${scalar(amount)}`);
  return [
    draft.name && `name: ${scalar(draft.name)}`,
    draft.count && `count: ${scalar(draft.count)}`,
    draft.command ? `command: ${scalar(draft.command)}` : 'hold: true',
    asked.length > 0 && `resources: {${asked.join(', ')}}`,
    draft.label && `labels: [${scalar(draft.label)}]`,
    draft.tolerate && `tolerate: [${scalar(draft.tolerate)}]`,
    draft.together && `together: ${scalar(draft.together)}`,
    draft.spread && `spread: [{over: ${scalar(draft.spread)}}]`,
    draft.rules.length > 0 && 'affinities:',
    ...draft.rules.map(({ word, text }) => `  - ${word}: ${scalar(text)}`),
  ].filter(Boolean).map((line) => `${line}\n`).join('');
}
