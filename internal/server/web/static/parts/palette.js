// Colours for owners and teams. A name is always written beside its colour.
import { h } from '../core/dom.js';
import { naturally } from '../core/format.js';

export const hueCount = 7;

/** @typedef {(name: string) => string} Palette gives a CSS colour */

/** @type {Map<string, number>} the hue that each name last had, on any page */
const lastHues = new Map();

/**
 * The first few names get a hue each, and the rest are grey. A name keeps its hue from view to view, unless a weightier one has the same.
 * @param {string[]} names the weightiest first
 * @returns {Palette}
 */
export function palette(names) {
  const coloured = [...new Set(names)].slice(0, hueCount);
  /** @type {Map<string, number>} */
  const hues = new Map();
  const free = new Set(Array.from({ length: hueCount }, (_, i) => i + 1));
  for (const name of coloured) {
    const hue = lastHues.get(name) ?? 0;
    if (free.delete(hue)) hues.set(name, hue);
  }
  for (const name of coloured.filter((name) => !hues.has(name)).sort(naturally)) {
    const taken = new Set(lastHues.values());
    const hue = [...free].find((hue) => !taken.has(hue)) ?? [...free][0];
    free.delete(hue);
    hues.set(name, hue);
    lastHues.set(name, hue);
  }
  return (name) => `var(--hue-${hues.get(name) ?? 0})`;
}

/** @param {string} colour */
export const swatch = (colour) => h('span', { class: 'swatch', '--hue': colour });
