// Every change is first a dry run, whose plan is shown before anything is done.
// The change then carries that plan's promise, so the server makes it only if the plan still holds.
import { call, codeOf, isStalePreview, messageOf } from '../core/api.js';
import { fill, form, h } from '../core/dom.js';
import { capital } from '../core/format.js';
import { effects } from './effects.js';
import { faultOf } from './fault.js';
import { muted, notice, toast } from './widgets.js';

/** @typedef {Api.Calls[Api.Change]} Reply */
/**
 * @typedef {object} Wording
 * @property {string} title
 * @property {import('../core/dom.js').Child} about
 * @property {string} verb is on the button
 * @property {string} done is said afterwards
 * @property {boolean} [harmful]
 */
/** @typedef {{method: Api.Change, request: object} & (Wording | {describe: (preview: Reply) => Wording})} Proposal describe is for wording that depends on the preview */

const tooLate = 'It has been sent, so it is too late to cancel.';

/**
 * Shows what a change would do, and makes it if the user agrees. It throws if the first dry run is refused.
 * @param {Proposal} proposal
 * @returns {Promise<Reply | undefined>} the reply, if the change was made while the dialog was open
 */
export async function propose(proposal) {
  const { method, request } = proposal;
  const page = document.querySelector('main > *');
  const dryRun = () => call(method, { ...request, dryRun: true });
  const wordingOf = (/** @type {Reply} */ reply) => ('describe' in proposal ? proposal.describe(reply) : proposal);
  let preview = await dryRun();
  // The user has clicked twice, or has moved on.
  if (document.querySelector('dialog') || !page?.isConnected) return undefined;

  // One id for every try, so that a retry after a lost reply changes nothing twice.
  const requestId = crypto.getRandomValues(new Uint32Array(4)).join('-');
  const body = h('div', { class: 'proposal' });
  const status = h('div', { class: 'slot', role: 'status' });
  const fault = faultOf();
  // The second click of a double one must not agree to a preview that came in between.
  const agree = h('button', { click: (/** @type {MouseEvent} */ event) => event.detail > 1 && event.preventDefault() });
  const leave = h('button', { type: 'button', autofocus: true, click: () => dialog.close() }, 'Cancel');
  /** @type {HTMLDialogElement} */
  const dialog = h('dialog', { cancel: holdOpen }, form({}, apply, body, status, fault.element, h('footer', {}, leave, agree)));
  const isShown = () => dialog.open && dialog.isConnected;
  /** @type {PromiseWithResolvers<Reply | undefined>} */
  const outcome = Promise.withResolvers();

  function draw() {
    const { title, about, verb, harmful } = wordingOf(preview);
    const { plan, warnings = [], submissions = [] } = preview;
    const all = new Set([...warnings, ...submissions.flatMap((submission) => submission.warnings), ...plan.warnings]);
    dialog.setAttribute('aria-label', title);
    fill(body, h('h2', {}, title), muted(about), h('div', { class: 'plan' }, [...all].map((warning) => notice(capital(warning))), effects(plan)));
    agree.className = harmful ? 'danger' : 'primary';
    fill(agree, verb);
  }

  async function apply() {
    const { title, done } = wordingOf(preview);
    agree.disabled = leave.disabled = true;
    fault.clear();
    fill(status, muted(tooLate));
    try {
      const reply = await call(method, { ...request, requestId, promise: preview.plan.promise });
      outcome.resolve(isShown() ? reply : undefined);
      dialog.close();
      toast(done);
    } catch (error) {
      fill(status);
      if (!isShown()) toast(`${title}: ${messageOf(error)}`);
      else if (isStalePreview(error)) await previewAgain();
      else showFailure(error);
      leave.disabled = false;
      leave.focus();
    }
  }

  async function previewAgain() {
    try {
      preview = await dryRun();
      draw();
      fill(status, notice('The effect is no longer what you were shown, so nothing was changed. This is what it would do now.'));
    } catch (error) {
      fault.show(`Nothing was changed: ${messageOf(error)}`);
    }
    agree.disabled = false;
  }

  function showFailure(/** @type {unknown} */ error) {
    const isUnknown = ['unavailable', 'deadline_exceeded'].includes(codeOf(error));
    if (isUnknown) fill(leave, 'Close');
    fault.show(isUnknown ? `It may or may not have been done: ${messageOf(error)}. Trying again here cannot do it twice.` : error);
    agree.disabled = false;
  }

  /** A browser closes the dialog at a second Escape, whatever the page says. */
  function holdOpen(/** @type {Event} */ event) {
    if (!leave.disabled) return;
    event.preventDefault();
    if (!event.cancelable) toast(tooLate);
  }

  dialog.addEventListener('close', () => {
    dialog.remove();
    outcome.resolve(undefined);
  });
  draw();
  page.after(dialog);
  dialog.showModal();
  return outcome.promise;
}
