// Lets the pointer and the keyboard explore the map. It is one stop for Tab; arrows move within it.
import { fill, h } from '../core/dom.js';
import { fleet } from '../core/fleet.js';
import { plural, resourceNames, resources, usedOf } from '../core/format.js';
import { placeTip } from './tip.js';
import { badge, bar } from './widgets.js';

/**
 * @param {HTMLElement} groups
 * @param {(node: import('../core/fleet.js').Machine) => string[]} notes
 */
export function explore(groups, notes) {
  const tip = h('div', { class: 'tip', role: 'tooltip', id: 'tip', hidden: true });
  const allTiles = () => [...groups.querySelectorAll('a')];
  /** @type {HTMLElement | undefined} */
  let stop;
  /** @type {HTMLElement | null} the tile that the tip is about */
  let described = null;

  function rest(/** @type {HTMLElement | undefined} */ tile) {
    stop?.setAttribute('tabindex', '-1');
    stop?.removeAttribute('aria-describedby');
    stop = tile;
    stop?.setAttribute('tabindex', '0');
    stop?.setAttribute('aria-describedby', tip.id);
  }

  function point(/** @type {Event} */ event) {
    described = /** @type {Element} */ (event.target).closest('a');
    if (described && event.type === 'focusin') rest(described);
    describe();
  }

  function hide() {
    described = null;
    describe();
  }

  function describe() {
    const node = fleet.nodes.get(described?.dataset.node ?? '');
    tip.hidden = !node;
    if (!described || !node) return;
    fill(tip,
      h('header', {}, h('strong', {}, node.id), badge(node.state)),
      resources.filter((name) => node[name].capacity).map((name) =>
        h('div', { class: 'use' }, h('span', {}, resourceNames[name]), bar(node[name].used / node[name].capacity), usedOf(name, node[name]))),
      h('p', { class: 'muted' }, plural(node.instances, 'instance'), node.warned && ', and warnings'),
      node.hasCordonedDevices && h('p', { class: 'note' }, 'It has cordoned devices'),
      notes(node).map((note) => h('p', { class: 'note' }, note)));
    placeTip(tip, described);
  }

  function move(/** @type {KeyboardEvent} */ event) {
    if (event.key === 'Escape') hide();
    const tiles = allTiles();
    const at = tiles.findIndex((tile) => tile === event.target);
    if (at < 0 || event.altKey || event.metaKey) return;
    const siblings = tiles.filter((tile) => tile.parentElement === tiles[at].parentElement);
    const row = siblings.filter((tile) => tile.offsetTop === siblings[0].offsetTop).length;
    const first = tiles.indexOf(siblings[0]);
    const to = {
      ArrowLeft: at - 1,
      ArrowRight: at + 1,
      ArrowUp: Math.max(at - row, first - 1),
      ArrowDown: Math.min(at + row, first + siblings.length),
      Home: 0,
      End: tiles.length - 1,
    }[event.key];
    if (to === undefined) return;
    event.preventDefault();
    tiles[to]?.focus();
  }

  groups.addEventListener('pointerover', point);
  groups.addEventListener('focusin', point);
  groups.addEventListener('pointerleave', hide);
  groups.addEventListener('focusout', hide);
  groups.addEventListener('keydown', move);

  return {
    element: tip,
    refresh: describe,
    /** Keeps the keyboard's place while the tiles are made anew. */
    across(/** @type {() => void} */ rearrange) {
      const focused = stop === document.activeElement;
      rearrange();
      hide();
      const tiles = allTiles();
      rest((stop && tiles.find((tile) => tile.dataset.node === stop?.dataset.node)) ?? tiles[0]);
      if (focused) stop?.focus();
    },
  };
}
