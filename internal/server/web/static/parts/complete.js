// Works out what could come next in a selector.
import { valueCounts } from '../core/fleet.js';
import { naturally, plural, quoted } from '../core/format.js';

/** @typedef {Map<string, Map<string, number>>} Vocabulary counts by key, and then by value */
/** @typedef {{text: string, hint: string}} Suggestion */

const most = 50;

/**
 * Gives suggestions for the word before the caret, and where that word starts.
 * @param {string} before the text up to the caret
 * @param {Vocabulary} vocabulary
 * @param {string} noun what the vocabulary counts
 * @returns {{start: number, suggestions: Suggestion[]}}
 */
export function complete(before, vocabulary, noun) {
  const clause = lastClause(before);
  const scope = /\s@([^\s"]*)$/.exec(clause);
  const key = /^\s*!?\s*([^\s=<>!:("]*)$/.exec(clause);
  const value = /^\s*([^\s=<>!:(]+)\s*(?:[=<>!:]+|\s(?:not)?in\b)\s*(?:\((?:.*,)?\s*)?("[^"]*|[^\s,()"]*)$/.exec(clause);
  const word = scope?.[1] ?? key?.[1] ?? value?.[2] ?? '';
  /** @type {Suggestion[]} */
  let all = [];
  if (scope || key) {
    all = [...(scope ? valueCounts() : vocabulary)].map(([text, values]) => ({ text, hint: plural(values.size, 'value') }));
  } else if (value) {
    all = [...(vocabulary.get(value[1]) ?? [])].map(([text, count]) => ({ text: quoted(text), hint: plural(count, noun) }));
  }
  const bare = (/** @type {string} */ text) => text.replace(/^"/, '').toLowerCase();
  const rank = (/** @type {Suggestion} */ { text }) => Number(!bare(text).startsWith(bare(word)));
  const fitting = all.filter(({ text }) => bare(text).includes(bare(word)));
  fitting.sort((a, b) => rank(a) - rank(b) || naturally(a.text, b.text));
  const finished = fitting.length === 1 && fitting[0].text === word;
  return { start: before.length - word.length, suggestions: finished ? [] : fitting.slice(0, most) };
}

/**
 * Gives what follows the last comma that is in neither quotes nor a list.
 * @param {string} text
 */
function lastClause(text) {
  let start = 0;
  let listing = false;
  for (const { 0: token, index } of text.matchAll(/"(?:\\.|[^"\\])*"?|[(),]/g)) {
    if (token === '(' || token === ')') listing = token === '(';
    else if (token === ',' && !listing) start = index + 1;
  }
  return text.slice(start);
}
