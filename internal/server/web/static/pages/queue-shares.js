// Each team's and owner's due beside their use, in the order that fair share gives them.
import { h } from '../core/dom.js';
import { number, percent } from '../core/format.js';
import { link } from '../core/route.js';
import { swatch } from '../parts/palette.js';
import { muted } from '../parts/widgets.js';

const fewRows = 12;

/** @param {number} fraction */
const inPercent = (fraction) => percent({ used: fraction, capacity: 1 });

/**
 * @param {Api.Schedule} schedule
 * @param {import('../parts/palette.js').Palette} colourOf
 * @param {string} owner is never folded away
 */
export function shares({ parties, omittedOwners }, colourOf, owner) {
  if (parties.length === 0) return [muted('Nobody holds anything, or waits.')];
  const largest = Math.max(...parties.flatMap(({ share }) => [share.due, share.used]));
  /** @type {(share: Api.Share, kind: 'team' | 'member' | 'lone') => HTMLElement} */
  const row = ({ name, weight, due, used, waiting }, kind) => {
    const isTeam = kind === 'team';
    return h('tr', { class: kind },
      h('th', { scope: 'row' },
        h('a', { href: link('usage', { by: isTeam ? 'team' : '', only: name }), title: `The usage of ${name}` }, !isTeam && swatch(colourOf(name)), name),
        h('small', {}, isTeam && ' team', weight > 1 && ` ×${number(weight)}`)),
      h('td', {}, h('span', { class: 'gauge', '--used': (used / largest).toFixed(3), '--due': (due / largest).toFixed(3), '--hue': isTeam ? undefined : colourOf(name) })),
      h('td', { class: used > due * 1.005 ? 'over' : undefined }, inPercent(used)),
      h('td', {}, inPercent(due)),
      h('td', {}, waiting > 0 && number(waiting)));
  };
  const list = (/** @type {typeof parties} */ some) => h('table', {},
    h('thead', {}, h('tr', {}, ['Owner', '', 'Use', 'Share', 'Waiting'].map((heading) => h('th', { scope: 'col' }, heading)))),
    some.map(({ share, members }) => h('tbody', {}, row(share, members.length ? 'team' : 'lone'), members.map((member) => row(member, 'member')))));
  let rows = 0;
  const { open = [], folded = [] } = Object.groupBy(parties, ({ share, members }) => {
    const isEarly = rows < fewRows;
    rows += 1 + members.length;
    return isEarly || (members.length ? members : [share]).some(({ name }) => name === owner) ? 'open' : 'folded';
  });
  return [
    h('div', { class: 'shares' }, list(open), folded.length > 0 && h('details', {}, h('summary', {}, `${number(folded.length)} more`), list(folded))),
    h('p', { class: 'footnote' },
      'The bar is recent use, and the tick is the share. At equal priority, whoever has used the least of their share goes first.',
      omittedOwners > 0 && ` ${number(omittedOwners)} more owners are not shown.`),
  ];
}
