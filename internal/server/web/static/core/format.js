// Numbers and values as people read them.

const decimal = new Intl.NumberFormat('en', { maximumFractionDigits: 2 });

export const number = decimal.format;

/** Sorts n2 before n10. */
export const naturally = new Intl.Collator('en', { numeric: true }).compare;

/**
 * @param {number} count
 * @param {string} noun
 */
export const plural = (count, noun) => `${number(count)} ${noun}${count === 1 ? '' : 's'}`;

/** @param {number} count */
export function bytes(count) {
  const power = Math.min(Math.floor(Math.log2(Math.max(count, 1)) / 10), 5);
  return count ? `${number(Number((count / 1024 ** power).toPrecision(3)))} ${['B', 'KiB', 'MiB', 'GiB', 'TiB', 'PiB'][power]}` : '0';
}

/** @param {import('./fleet.js').Usage} usage */
export function percent({ used, capacity }) {
  const share = capacity ? (100 * used) / capacity : 0;
  if (share > 0 && share < 1) return '<1%';
  return `${share < 100 ? Math.min(Math.round(share), 99) : Math.round(share)}%`;
}

/**
 * @param {string} resource
 * @param {import('./fleet.js').Usage} usage
 */
export function usedOf(resource, { used, capacity }) {
  const write = resource === 'memory' ? bytes : (/** @type {number} */ amount) => number(amount < 100 ? amount : Math.round(amount));
  return `${write(used)} of ${write(capacity)}`;
}

/** @param {string} text */
export const capital = (text) => text.charAt(0).toUpperCase() + text.slice(1);

/**
 * Writes a value as a selector takes it.
 * @param {string} value
 */
export const quoted = (value) => (/^[\w./+-]+$/.test(value) ? value : `"${value.replace(/["\\]/g, '\\$&')}"`);

/**
 * Writes a word as a POSIX shell takes it.
 * @param {string} word
 */
export const shellWord = (word) => (/^[\w./:,+-][\w./:=,+-]*$/.test(word) ? word : `'${word.replaceAll("'", "'\\''")}'`);

export const resourceNames = { cpu: 'CPU', memory: 'Memory', gpu: 'GPU' };
export const resources = /** @type {const} */ (['cpu', 'memory', 'gpu']);
