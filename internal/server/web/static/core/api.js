// Calls to berth.v1.BerthService, in Connect's JSON.
import { released } from './pointer.js';

const service = '/berth.v1.BerthService/';
export const keyHeader = 'Berth-Session-Key';

/** Gets the event `ended` when a call finds that the session has. */
export const sessionEvents = new EventTarget();

/** @typedef {{field: string, description: string}} Violation The path to a field, such as resources.memory, and what is wrong there. */
/** @typedef {{fieldViolations?: Violation[], reason?: string, metadata?: Record<string, string>}} Detail A BadRequest or an ErrorInfo. */

export class ApiError extends Error {
  /**
   * @param {string} code
   * @param {string} message
   * @param {Detail[]} details
   */
  constructor(code, message, details = []) {
    super(message);
    this.code = code;
    this.details = details;
  }
}

/**
 * Beside each detail's bytes, the server's Connect library puts its JSON, as debug.
 * @param {{code: string, message: string, details?: {debug: Detail}[]}} error
 */
const decodeError = ({ code, message, details = [] }) => new ApiError(code, message, details.map(({ debug }) => debug));

/** @param {unknown} error */
const detailsOf = (error) => (error instanceof ApiError ? error.details : []);

/** @param {unknown} error */
export const codeOf = (error) => (error instanceof ApiError ? error.code : '');

/** @param {unknown} error */
export const messageOf = (error) => (error instanceof Error ? error.message : String(error));

/**
 * It is undefined for an error that is about no one field.
 * @param {unknown} error
 */
export const violationOf = (error) => detailsOf(error).find(({ fieldViolations }) => fieldViolations)?.fieldViolations?.[0];

/**
 * Gives the text, column and problem of a selector that cannot be read.
 * @param {unknown} error
 */
export const syntaxFaultOf = (error) => detailsOf(error).find(({ reason }) => reason === 'BAD_SELECTOR')?.metadata;

/** @param {unknown} error */
export const isStalePreview = (error) => detailsOf(error).some(({ reason }) => reason === 'STALE_PREVIEW');

const unreachable = () => new ApiError('unavailable', 'the server does not answer; try again when it is back');

/** @param {Response} reply is an error that is not Berth's, and so is that of a proxy in front of it */
const fromProxy = ({ status }) => new ApiError('unavailable', `the server does not answer, and a proxy in front of it says HTTP ${status}`);

/**
 * Gives a reply that succeeded, or throws an ApiError.
 * @param {string} path
 * @param {RequestInit & {headers?: Record<string, string>}} init
 */
export async function send(path, init) {
  const headers = { [keyHeader]: localStorage.getItem(keyHeader) ?? '', ...init.headers };
  const reply = await fetch(path, { method: 'POST', ...init, headers }).catch(() => Promise.reject(unreachable()));
  if (reply.ok) return reply;
  const error = await reply.json().catch(() => undefined);
  throw typeof error?.code === 'string' ? decodeError(error) : fromProxy(reply);
}

/**
 * Tries again if the answer is lost. That is safe, as every change has a request id.
 * @template {keyof Api.Calls} M
 * @param {M} method
 * @param {object} request
 * @returns {Promise<Api.Calls[M]>}
 */
export async function call(method, request = {}) {
  for (let delay = 200; ; delay *= 3) {
    try {
      const reply = await send(service + method, { headers: { 'Content-Type': 'application/json' }, body: JSON.stringify(request) });
      return await reply.json().catch(() => Promise.reject(unreachable())).finally(released);
    } catch (error) {
      if (codeOf(error) === 'unauthenticated') sessionEvents.dispatchEvent(new Event('ended'));
      if (codeOf(error) !== 'unavailable' || delay > 1000) throw error;
      await new Promise((wake) => setTimeout(wake, delay));
    }
  }
}

/**
 * The one call that carries a token.
 * @param {string} token
 * @returns {Promise<string>}
 */
export async function ticketFor(token) {
  const headers = { 'Content-Type': 'application/json', Authorization: `Bearer ${encodeURIComponent(token)}` };
  return (await (await send(`${service}CreateTicket`, { headers, body: '{}' })).json()).ticket;
}

/**
 * Yields a stream's messages. Each follows a byte of flags and four of length.
 * @template {keyof Api.Streams} M
 * @param {M} method
 * @param {object} request
 * @param {AbortSignal} signal
 * @returns {AsyncGenerator<Api.Streams[M]>}
 */
export async function* stream(method, request, signal) {
  const json = new TextEncoder().encode(JSON.stringify(request));
  const head = new DataView(new ArrayBuffer(5));
  head.setUint32(1, json.length);
  // Gzip would cost the server more time than it saves the browser.
  const headers = { 'Content-Type': 'application/connect+json', 'Connect-Accept-Encoding': 'identity' };
  const reply = await send(service + method, { headers, body: new Blob([head, json]), signal });
  const take = byteReader(/** @type {ReadableStream<Uint8Array>} */ (reply.body));
  for (;;) {
    const frame = new DataView((await take(5)).buffer);
    const message = JSON.parse(new TextDecoder().decode(await take(frame.getUint32(1))));
    if (!(frame.getUint8(0) & 2)) yield message;
    else if (message.error) throw decodeError(message.error);
    else return;
  }
}

/**
 * Gives a function that reads exactly so many bytes.
 * @param {ReadableStream<Uint8Array>} body
 */
function byteReader(body) {
  const reader = body.getReader();
  /** @type {Uint8Array} */
  let rest = new Uint8Array();
  return async (/** @type {number} */ length) => {
    const bytes = new Uint8Array(length);
    for (let have = 0; have < length; ) {
      if (rest.length === 0) {
        const { value } = await reader.read().catch(() => ({ value: undefined }));
        if (!value) throw unreachable();
        rest = value;
      }
      const part = rest.subarray(0, length - have);
      bytes.set(part, have);
      have += part.length;
      rest = rest.subarray(part.length);
    }
    return bytes;
  };
}
