// The menu that narrows a page to one owner.
import { naturally } from '../core/format.js';
import { canSubmit, me } from '../core/session.js';
import { offer } from './widgets.js';

/**
 * @param {HTMLSelectElement} menu
 * @param {string[]} names
 * @param {string} chosen
 */
export function offerOwners(menu, names, chosen) {
  const mine = canSubmit() ? [[me.name, `Mine (${me.name})`]] : [];
  const others = names.filter((name) => !canSubmit() || name !== me.name).sort(naturally);
  offer(menu, [['', 'Everyone'], ...mine, ...others.map((name) => [name, name])], chosen);
}
