// A job's indexes, each as a cell. Where there are too many, a cell is a block of them, which opens below.
import { fill, h } from '../core/dom.js';
import { number } from '../core/format.js';
import { button } from './widgets.js';

const mostCells = 500;
const blockSizes = [1, 10, 20, 50, 100, 200];

/** @type {Record<string, string>} by the letters of DescribeJob */
const words = { s: 'succeeded', r: 'running', n: 'not ready', w: 'waiting', f: 'failed', c: 'in a crash loop', x: 'stopped', '?': 'aged out' };

/** @typedef {{first: number, last: number, letters: string}} Cell */

/** @param {string} letters */
function tally(letters) {
  /** @type {Record<string, number>} */
  const counts = {};
  for (const letter of letters) counts[letter] = (counts[letter] ?? 0) + 1;
  return Object.keys(words).filter((letter) => counts[letter]).map((letter) => ({ letter, count: counts[letter] }));
}

/** @param {(index: number) => unknown} choose */
export function indexGrid(choose) {
  const legend = h('ul', { class: 'legend' });
  const about = h('p', { class: 'muted' });
  const nextFailed = button('Next failed', () => choose(failedAfter(shown.picked)));
  const blocks = cellGrid('Blocks of indexes', ({ first, letters }) => choose(first + Math.max(letters.search(/[fc]/), letters.search(/[^.]/))));
  const singles = cellGrid('Indexes', ({ first }) => choose(first));
  const element = h('section', { class: 'card indexes', hidden: true }, h('header', {}, h('h2', {}, 'Indexes'), nextFailed), legend, blocks.element, about, singles.element);
  let shown = { letters: '', picked: -1 };

  function failedAfter(/** @type {number} */ index) {
    const ahead = shown.letters.slice(index + 1).search(/[fc]/);
    return ahead < 0 ? shown.letters.search(/[fc]/) : index + 1 + ahead;
  }

  /**
   * @param {string} letters
   * @param {number} picked
   */
  function draw(letters, picked) {
    if (letters === shown.letters && picked === shown.picked) return;
    shown = { letters, picked };
    const counts = tally(letters);
    const total = counts.reduce((sum, { count }) => sum + count, 0);
    element.hidden = total < 2;
    nextFailed.hidden = !/[fc]/.test(letters);
    fill(legend, counts.map(({ letter, count }) => h('li', {}, h('i', { class: 'index', 'data-state': letter }), `${number(count)} ${words[letter]}`)));
    const size = blockSizes.find((candidate) => letters.length <= candidate * mostCells) ?? Math.ceil(letters.length / mostCells);
    const isBlocked = total > mostCells;
    const from = isBlocked ? size * Math.floor(Math.min(picked, letters.length - 1) / size) : 0;
    const to = isBlocked ? Math.min(from + size, letters.length) : letters.length;
    about.hidden = !isBlocked;
    fill(about, `Each block above is ${size} indexes, and has a mark if any has failed. These are ${from} to ${to - 1}:`);
    blocks.draw(isBlocked ? cut(letters, 0, letters.length, size) : [], picked);
    singles.draw(cut(letters, from, to, 1), picked);
  }

  return { element, draw };
}

/**
 * @param {string} letters
 * @param {number} from
 * @param {number} to
 * @param {number} size
 */
function cut(letters, from, to, size) {
  /** @type {Cell[]} */
  const cells = [];
  for (let first = from; first < to; first += size) {
    const part = letters.slice(first, Math.min(first + size, to));
    if (/[^.]/.test(part)) cells.push({ first, last: first + part.length - 1, letters: part });
  }
  return cells;
}

/**
 * It is one stop for Tab; arrows move within it. Its buttons are changed in place, so they keep the focus.
 * @param {string} label
 * @param {(cell: Cell) => unknown} choose
 */
function cellGrid(label, choose) {
  const element = h('div', { class: 'index-grid', role: 'group', 'aria-label': label, keydown: move });
  /** @type {HTMLButtonElement[]} */
  const buttons = [];
  /** @type {Cell[]} */
  let shown = [];

  /**
   * @param {Cell[]} cells
   * @param {number} picked
   */
  function draw(cells, picked) {
    shown = cells;
    element.hidden = cells.length === 0;
    const isNumbered = cells.length <= 200 && cells[0]?.letters.length === 1;
    element.classList.toggle('numbered', isNumbered);
    element.style.setProperty('--digits', String(String(cells.at(-1)?.last).length));
    for (const spare of buttons.splice(cells.length)) spare.remove();
    const pickedAt = cells.findIndex(({ first, last }) => first <= picked && picked <= last);
    const stop = [buttons.findIndex((cell) => cell === document.activeElement), pickedAt, 0].find((at) => at >= 0);
    cells.forEach(({ first, last, letters }, at) => {
      const cell = (buttons[at] ??= element.appendChild(h('button', { type: 'button', class: 'index', click: () => choose(shown[at]) })));
      const counts = tally(letters);
      const states = counts.map(({ letter, count }) => `${first === last ? '' : `${count} `}${words[letter]}`).join(', ');
      cell.title = cell.ariaLabel = `${first === last ? first : `${first} to ${last}`}: ${states}`;
      cell.dataset.state = counts.reduce((most, next) => (next.count > most.count ? next : most)).letter;
      cell.classList.toggle('troubled', /[fc]/.test(letters));
      cell.ariaPressed = String(at === pickedAt);
      cell.tabIndex = at === stop ? 0 : -1;
      const text = isNumbered ? String(first) : '';
      if (cell.textContent !== text) cell.textContent = text;
    });
  }

  function move(/** @type {KeyboardEvent} */ event) {
    const at = buttons.findIndex((cell) => cell === event.target);
    const row = buttons.filter((cell) => cell.offsetTop === buttons[0].offsetTop).length;
    const to = { ArrowLeft: at - 1, ArrowRight: at + 1, ArrowUp: at - row, ArrowDown: at + row, Home: 0, End: buttons.length - 1 }[event.key];
    if (to === undefined || event.altKey || event.metaKey) return;
    event.preventDefault();
    if (!buttons[to]) return;
    buttons.forEach((cell, i) => (cell.tabIndex = i === to ? 0 : -1));
    buttons[to].focus();
  }

  return { element, draw };
}
