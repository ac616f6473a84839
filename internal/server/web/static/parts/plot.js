// Stacked columns over time. The pointer or the arrow keys pick a column, and a tip reads it out.
import { fill, h } from '../core/dom.js';
import { swatch } from './palette.js';

/**
 * @typedef {object} PlotData
 * @property {{name: string, colour: string}[]} series from the bottom up
 * @property {{label: string, period: string, values: number[]}[]} columns each with a value for each series
 * @property {(value: number) => string} write
 * @property {number} base is what the axis counts in powers of, beside 10: 1024 for bytes
 */

const mostLabels = 7;

/** @param {number[]} values */
const sum = (values) => values.reduce((a, b) => a + b, 0);

/**
 * Gives a round step, of which at most four reach the top.
 * @param {number} top
 * @param {number} base
 */
function roundStep(top, base) {
  const unit = base > 1 ? base ** Math.floor(Math.log(top / 4) / Math.log(base)) : 1;
  const power = unit * 10 ** Math.floor(Math.log10(top / 4 / unit));
  return power * ([1, 2, 2.5, 5].find((factor) => 4 * factor * power >= top) ?? 10);
}

/** @param {string} label */
export function plot(label) {
  const area = h('div', { class: 'area', tabindex: 0, role: 'group', 'aria-label': `${label}. The left and right arrow keys read each column.` });
  const [scale, dates] = ['scale', 'dates'].map((kind) => h('div', { class: kind, 'aria-hidden': 'true' }));
  const tip = h('div', { class: 'tip', role: 'status' });
  /** @type {PlotData} */
  let data = { series: [], columns: [], write: String, base: 1 };
  let picked = -1;

  function pick(/** @type {number} */ at) {
    picked = at;
    [...area.children].forEach((element, i) => element.classList.toggle('picked', i === at));
    const column = data.columns[at];
    const lines = data.series.flatMap(({ name, colour }, i) =>
      (column?.values[i] ? h('div', { class: 'reading' }, h('span', {}, swatch(colour), name), data.write(column.values[i])) : []));
    tip.style.setProperty('--at', String((at + 0.5) / data.columns.length));
    tip.classList.toggle('left', at > data.columns.length / 2);
    fill(tip, column && [h('strong', {}, column.period), ...lines.reverse(), lines.length !== 1 && h('b', { class: 'reading' }, h('span', {}, 'In all'), data.write(sum(column.values)))]);
  }

  function point(/** @type {PointerEvent} */ event) {
    const { left, width } = area.getBoundingClientRect();
    pick(Math.floor(((event.clientX - left) / width) * data.columns.length));
  }

  function move(/** @type {KeyboardEvent} */ event) {
    const last = data.columns.length - 1;
    const to = { ArrowLeft: Math.max(picked - 1, 0), ArrowRight: Math.min(picked + 1, last), Home: 0, End: last, Escape: -1 }[event.key];
    if (to === undefined || event.altKey || event.metaKey) return;
    event.preventDefault();
    pick(to);
  }

  /** One gradient draws a whole stack, so a plot has few elements. */
  function stack(/** @type {number[]} */ values, /** @type {number} */ top) {
    const height = (/** @type {number} */ count) => `${((100 * sum(values.slice(0, count))) / top).toFixed(2)}%`;
    const bands = data.series.map(({ colour }, i) => `${colour} ${height(i)} ${height(i + 1)}`);
    return h('i', { '--stack': `linear-gradient(to top, ${[...bands, 'transparent 0 100%'].join(', ')})` });
  }

  function draw(/** @type {PlotData} */ fresh) {
    data = fresh;
    const { columns, write, base } = data;
    const highest = Math.max(...columns.map(({ values }) => sum(values))) || 1;
    const step = roundStep(highest, base);
    const steps = Math.ceil(highest / step);
    const changes = columns.flatMap((column, i) => (i > 0 && i < 0.9 * columns.length && column.label !== columns[i - 1].label ? [i] : []));
    const labelled = changes.filter((_, i) => i % Math.ceil(changes.length / mostLabels) === 0);
    fill(area, columns.map(({ values }) => stack(values, steps * step)));
    fill(scale, Array.from({ length: steps + 1 }, (_, i) => h('span', { '--at': i / steps }, write(i * step))));
    fill(dates, labelled.map((i) => h('span', { '--at': i / columns.length }, columns[i].label)));
    pick(picked);
  }

  area.addEventListener('pointermove', point);
  area.addEventListener('pointerdown', point);
  area.addEventListener('pointerleave', ({ pointerType }) => pointerType === 'touch' || pick(-1));
  area.addEventListener('focus', () => picked < 0 && pick(data.columns.length - 1));
  area.addEventListener('blur', () => pick(-1));
  area.addEventListener('keydown', move);
  return { element: h('div', { class: 'plot' }, scale, area, dates, tip), draw };
}
