// Each attribute with the spread of its values.
import { fill, h } from '../core/dom.js';
import { fleet, onChange, valueCounts } from '../core/fleet.js';
import { naturally, number, plural, quoted } from '../core/format.js';
import { link, remember } from '../core/route.js';
import { isAdmin } from '../core/session.js';
import { bar, button, card, code, empty, loading, muted, shownValue, textInput } from '../parts/widgets.js';
import { attributeEditor } from './attributes-edit.js';

const fewValues = 6;
const mostValues = 500;
const mostNames = 300;

/** @type {import('../main.js').Page} */
export function attributesPage({ query }, signal) {
  const cards = h('div', { class: 'stack' }, loading());
  const find = textInput('find', { type: 'search', value: query.get('find') ?? '', placeholder: 'Find a name or a value', 'aria-label': 'Find attributes' });
  const opened = new Set();

  function draw() {
    const word = find.value.trim().toLowerCase();
    const has = (/** @type {string} */ text) => text.toLowerCase().includes(word);
    const all = [...valueCounts()].filter(([name]) => name !== 'NODE_ID');
    const found = all.filter(([name, values]) => has(name) || [...values.keys()].some(has)).sort(([a], [b]) => naturally(a, b));
    const { varied = [], uniform = [] } = Object.groupBy(found.slice(0, mostNames), ([, values]) => (values.size > 1 ? 'varied' : 'uniform'));
    fill(cards,
      varied.length > 0 && h('div', { class: 'spreads' }, varied.map(([name, values]) => spread(name, values, has(name) ? () => true : has))),
      uniform.length > 0 && card('With one value', h('ul', { class: 'uniform' }, uniform.map(([name, values]) => [...values].map(([value, count]) =>
        h('li', {}, h('span', { class: 'mono', title: `${name}, a ${fleet.types.get(name)?.toLowerCase()}` }, name), valueLink(name, value), h('small', {}, plural(count, 'node'))))))),
      found.length > mostNames && muted(`Search to see the other ${plural(found.length - mostNames, 'name')}.`),
      found.length === 0 && (all.length
        ? empty('No name or value has that text')
        : empty('No attributes yet', muted('Agents report their own. Add more with ', code('berth attr import FILE'), '.'))));
  }

  /**
   * @param {string} name
   * @param {Map<string, number>} counts
   * @param {(value: string) => boolean} wanted
   */
  function spread(name, counts, wanted) {
    const values = [...counts].filter(([value]) => wanted(value)).sort(([a, m], [b, n]) => n - m || naturally(a, b));
    const holders = [...counts.values()].reduce((sum, count) => sum + count, 0);
    const shown = values.slice(0, opened.has(name) ? mostValues : fewValues);
    const toggle = () => {
      if (!opened.delete(name)) opened.add(name);
      draw();
    };
    return h('section', { class: 'card spread', 'data-name': name },
      h('header', {}, h('h2', { class: 'mono' }, name), h('small', {}, fleet.types.get(name)?.toLowerCase())),
      muted(`${plural(counts.size, 'value')} on ${holders === fleet.nodes.size && holders > 1 ? 'all ' : ''}${plural(holders, 'node')} · `, h('a', { href: link('fleet', { group: name }) }, 'Map')),
      h('ul', {}, shown.map(([value, count]) =>
        h('li', {}, valueLink(name, value), bar(count / values[0][1]), h('span', {}, number(count))))),
      values.length > fewValues && button(opened.has(name) ? 'Show fewer' : `Show ${number(Math.min(values.length, mostValues) - fewValues)} more`, toggle, 'link'));
  }

  find.addEventListener('input', () => {
    remember({ find: find.value });
    draw();
  });
  onChange(signal, draw);
  return h('div', { class: 'page' },
    h('div', { class: 'heading' }, h('h1', {}, 'Attributes'), h('div', { class: 'actions' }, find)),
    isAdmin() && attributeEditor(query),
    cards);
}

/**
 * @param {string} name
 * @param {string} value
 */
const valueLink = (name, value) => h('a', { href: link('fleet', { select: `${name}=${quoted(value)}` }), title: value }, shownValue(value));
