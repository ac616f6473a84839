// A region of many links in rows. It is one stop for Tab, arrows move within it, and each link tells of itself in a tip.
import { fill, h } from '../core/dom.js';
import { placeTip } from './tip.js';

/**
 * A link for such a region.
 * @param {string[]} lines are its tip, and what a screen reader says
 * @param {import('../core/dom.js').Props} props
 * @param {import('../core/dom.js').Child[]} children
 */
export const item = (lines, props, ...children) =>
  h('a', { tabindex: -1, 'aria-label': lines.filter(Boolean).join('\n'), ...props }, ...children);

/**
 * The rows of its body are those with the class row.
 * @param {string} label
 */
export function browsable(label) {
  const body = h('div', { class: 'browse', tabindex: 0, role: 'group', 'aria-label': `${label}. The arrow keys move within it.` });
  const tip = h('div', { class: 'tip', 'aria-hidden': 'true', hidden: true });
  const linksOf = (/** @type {Element | undefined} */ parent) => [...parent?.querySelectorAll('a') ?? []];

  function describe(/** @type {Element | null} */ target) {
    const link = target?.closest('a');
    const [title, ...lines] = link?.getAttribute('aria-label')?.split('\n') ?? [];
    tip.hidden = lines.length === 0;
    if (!link || tip.hidden) return;
    fill(tip, h('strong', {}, title), lines.map((line) => h('p', {}, line)));
    placeTip(tip, link);
  }

  function move(/** @type {KeyboardEvent} */ event) {
    if (event.key === 'Escape') tip.hidden = true;
    if (event.altKey || event.metaKey) return;
    const links = linksOf(body);
    const rows = [...body.querySelectorAll('.row')];
    const at = links.findIndex((link) => link === event.target);
    const row = rows.findIndex((element) => element.contains(links[at] ?? null));
    const column = linksOf(rows[row]).indexOf(links[at]);
    const across = (/** @type {number} */ step) => linksOf(rows[row + step]).slice(0, Math.max(column, 0) + 1).at(-1);
    const to = { ArrowLeft: links[at - 1], ArrowRight: links[at + 1], ArrowUp: across(-1), ArrowDown: across(1), Home: links[0], End: links.at(-1) }[event.key];
    if (!to) return;
    event.preventDefault();
    to.focus();
    describe(to); // after the scrolling
  }

  for (const name of ['pointerover', 'focusin']) body.addEventListener(name, ({ target }) => describe(/** @type {Element} */ (target)));
  for (const name of ['pointerleave', 'focusout']) body.addEventListener(name, () => describe(null));
  body.addEventListener('keydown', move);
  return {
    element: h('div', {}, body, tip),
    /** @param {import('../core/dom.js').Child[]} rows */
    draw(...rows) {
      fill(body, ...rows);
      if (!tip.hidden) describe(body.querySelector('a:focus') ?? body.querySelector('a:hover'));
    },
  };
}
