// What shows before there is a session.
import { messageOf, ticketFor } from '../core/api.js';
import { form, h } from '../core/dom.js';
import { capital } from '../core/format.js';
import { signIn } from '../core/session.js';
import { faultOf } from '../parts/fault.js';
import { brand } from '../parts/shell.js';
import { labelled, muted, notice, textInput } from '../parts/widgets.js';

/**
 * @param {string} reason is why the last session ended, if one did
 * @param {() => unknown} enter
 */
export function signedOutPage(reason, enter) {
  const token = textInput('token', { type: 'password', placeholder: 'berth_…', required: true });
  const fault = faultOf(token);
  const submit = () => ticketFor(token.value.trim()).then(signIn).then(enter, (error) => fault.show(capital(messageOf(error))));
  return h('main', { class: 'door' }, brand(),
    h('section', { class: 'card' },
      h('h1', {}, 'Sign in'),
      reason && notice(capital(reason)),
      h('p', {}, 'Run this where the CLI works. It opens the console with your role.'),
      h('pre', {}, 'berth ui'),
      form({}, submit, labelled('Or paste a token', token), fault.element, h('button', { class: 'primary' }, 'Sign in')),
      muted('The token is traded for a session, and is not kept in the browser.')));
}

/** @param {string} reason */
export const unreachablePage = (reason) =>
  h('main', { class: 'door' }, brand(),
    h('section', { class: 'card' }, h('h1', {}, 'Waiting for the server'), notice(capital(reason)), muted('This page tries again by itself.')));
