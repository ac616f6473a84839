// Colours for owners and teams. A name is always written beside its colour.
import { h } from '../core/dom.js';
import { naturally } from '../core/format.js';

export const hueCount = 7;

/** @typedef {(name: string) => string} Palette gives a CSS colour */

/**
 * The first few names get a hue each, and the rest are grey. Hues go by the alphabet, so a change of rank changes none.
 * @param {string[]} names the weightiest first
 * @returns {Palette}
 */
export function palette(names) {
  const coloured = [...new Set(names)].slice(0, hueCount).sort(naturally);
  return (name) => `var(--hue-${coloured.indexOf(name) + 1})`;
}

/** @param {string} colour */
export const swatch = (colour) => h('span', { class: 'swatch', '--hue': colour });
