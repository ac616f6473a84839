// Every change is first a dry run, whose plan is shown before anything is done.
import { call, messageOf } from '../core/api.js';
import { form, h } from '../core/dom.js';
import { number } from '../core/format.js';
import { faultOf } from './fault.js';
import { muted, notice, toast } from './widgets.js';

const mostListed = 100;

/**
 * Shows what a change would do, and makes it if the user agrees. It throws if the dry run is refused.
 * @param {object} change
 * @param {Api.Change} change.method
 * @param {object} change.request
 * @param {string} change.title
 * @param {import('../core/dom.js').Child} change.about
 * @param {string} change.verb is on the button
 * @param {string} change.done is said afterwards
 * @param {boolean} [change.harmful]
 * @param {() => Promise<void>} [change.recheck] throws if the change is no longer the one that was shown
 * @returns {Promise<Api.Calls[Api.Change] | undefined>} the reply, if the change was made
 */
export async function propose({ method, request, title, about, verb, done, harmful, recheck }) {
  const { plan, warnings = [] } = await call(method, { ...request, dryRun: true });
  if (document.querySelector('dialog')) return undefined; // a double click
  // One id for every try, so that a retry after a lost reply changes nothing twice.
  const requestId = crypto.getRandomValues(new Uint32Array(4)).join('-');
  const fault = faultOf();
  const agree = h('button', { class: harmful ? 'danger' : 'primary' }, verb);
  const leave = h('button', { type: 'button', autofocus: true }, 'Cancel');
  return new Promise((resolve) => {
    /** @type {HTMLDialogElement} */
    const dialog = h('dialog', { 'aria-label': title }, form({}, apply,
      h('h2', {}, title),
      muted(about),
      h('div', { class: 'plan' }, [...new Set([...warnings, ...plan.warnings])].map((warning) => notice(warning)), effects(plan)),
      fault.element,
      h('footer', {}, leave, agree)));

    async function apply() {
      agree.disabled = true;
      try {
        await recheck?.();
        recheck = undefined; // a retry may find the change made
        leave.textContent = 'Close'; // what is sent cannot be called back
        resolve(await call(method, { ...request, requestId }));
        dialog.close();
        toast(done);
      } catch (error) {
        fault.show(messageOf(error));
        agree.disabled = false;
      }
    }

    leave.addEventListener('click', () => dialog.close());
    dialog.addEventListener('close', () => {
      dialog.remove();
      resolve(undefined);
    });
    document.querySelector('main')?.append(dialog);
    dialog.showModal();
  });
}

/** @param {Api.Plan} plan */
function effects({ placements, unplaced, stops, drift }) {
  /** @type {[string, string, Api.Affected[]][]} */
  const kinds = [
    ['good', 'would start', placements.filter(({ from }) => !from)],
    ['good', 'would move', placements.filter(({ from }) => from)],
    ['bad', 'would stop', stops],
    ['wait', 'would drift', drift],
    ['wait', 'would have no node', unplaced],
  ];
  const sections = kinds.filter(([, , list]) => list.length).map(([tone, what, list]) =>
    h('section', {},
      h('h3', {}, h('span', { class: `badge ${tone}` }, `${number(list.length)} ${what}`)),
      h('ul', {},
        list.slice(0, mostListed).map(({ job, index, from, node, reason }) =>
          h('li', {}, h('b', {}, `${job}/${index}`), h('span', {}, from ? `${from} → ${node}` : node && `on ${node}`), h('small', {}, reason))),
        list.length > mostListed && h('li', { class: 'muted' }, `and ${number(list.length - mostListed)} more`))));
  return sections.length ? sections : h('p', {}, 'No instance would start, move, stop or drift.');
}
