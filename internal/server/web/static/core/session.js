// Who is signed in, and what their role lets the pages offer.
import { call, keyHeader, send } from './api.js';

export const me = { name: '', role: '' };

export const isAdmin = () => me.role === 'admin';
export const canSubmit = () => isAdmin() || me.role === 'user';

/** @param {Api.Job} job */
export const owns = (job) => isAdmin() || (canSubmit() && job.owner === me.name);

export const hasKey = () => localStorage.getItem(keyHeader) !== null;

export async function identify() {
  const { caller } = await call('GetInfo');
  me.name = caller.name;
  me.role = caller.role;
}

/**
 * Half of the session's secret comes as a cookie, and half is kept here.
 * @param {string} ticket
 */
export async function signIn(ticket) {
  const reply = await send('/session', { headers: { 'Berth-Ticket': encodeURIComponent(ticket) } });
  localStorage.setItem(keyHeader, reply.headers.get(keyHeader) ?? '');
}

export async function signOut() {
  try {
    await send('/session', { method: 'DELETE' });
  } finally {
    forget();
  }
}

export const forget = () => localStorage.removeItem(keyHeader);

const wantedKey = 'Berth-Wanted';
const wantedFor = 60 * 60 * 1000;

/** Notes the address that the user has come for. A link to sign in opens in another tab, which must lead there. */
export const keepWanted = () => localStorage.setItem(wantedKey, JSON.stringify({ address: location.hash, at: Date.now() }));

/** Gives that address, if it is recent. */
export function wanted() {
  const { address, at } = JSON.parse(localStorage.getItem(wantedKey) ?? '{}');
  return (Date.now() - at < wantedFor && address) || '#/fleet';
}

export const dropWanted = () => localStorage.removeItem(wantedKey);
