// Calls to berth.v1.BerthService, in Connect's JSON.
import { released } from './pointer.js';

const service = '/berth.v1.BerthService/';
export const keyHeader = 'Berth-Session-Key';

/** @typedef {{field: string, description: string}} Violation The path to a field, such as resources.memory, and what is wrong there. */

export class ApiError extends Error {
  /**
   * @param {string} code
   * @param {string} message
   * @param {Violation} [violation]
   */
  constructor(code, message, violation) {
    super(message);
    this.code = code;
    this.violation = violation;
  }
}

/** @param {unknown} error */
export const codeOf = (error) => (error instanceof ApiError ? error.code : '');

/** @param {unknown} error */
export const messageOf = (error) => (error instanceof Error ? error.message : String(error));

/**
 * Its field is empty for an error that is about no one field.
 * @param {unknown} error
 * @returns {Violation}
 */
export const violationOf = (error) => (error instanceof ApiError && error.violation) || { field: '', description: messageOf(error) };

const unreachable = () => new ApiError('unavailable', 'the server does not answer; try again when it is back');

/**
 * Gives a reply that succeeded, or throws an ApiError.
 * @param {string} path
 * @param {RequestInit & {headers?: Record<string, string>}} init
 */
export async function send(path, init) {
  const headers = { [keyHeader]: localStorage.getItem(keyHeader) ?? '', ...init.headers };
  const reply = await fetch(path, { method: 'POST', ...init, headers }).catch(() => Promise.reject(unreachable()));
  if (reply.ok) return reply;
  const { code, message, details = [] } = await reply.json().catch(unreachable);
  // Beside each detail's bytes, the server's Connect library puts its JSON, as debug.
  const badRequest = details.find((/** @type {{type: string}} */ { type }) => type === 'google.rpc.BadRequest');
  throw new ApiError(code, message, badRequest?.debug.fieldViolations[0]);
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
    else if (message.error) throw new ApiError(message.error.code, message.error.message);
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
