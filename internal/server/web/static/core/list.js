// Whole pages of the API's lists, which may come short when a filter passes little.
import { call } from './api.js';

/**
 * @template T
 * @param {number} size
 * @param {string} token
 * @param {(page: {pageSize: number, pageToken: string}) => Promise<[T[], string]>} read
 */
async function gather(size, token, read) {
  /** @type {T[]} */
  const items = [];
  do {
    const [part, next] = await read({ pageSize: size - items.length, pageToken: token });
    items.push(...part);
    token = next;
  } while (token && items.length < size);
  return { items, next: token };
}

/**
 * @param {object} request
 * @param {number} size
 */
export const listJobs = (request, size) =>
  gather(size, '', (page) => call('ListJobs', { ...request, ...page }).then((reply) => [reply.jobs, reply.nextPageToken]));

/**
 * @param {object} request
 * @param {number} size
 */
export const listInstances = (request, size, token = '') =>
  gather(size, token, (page) => call('ListInstances', { ...request, ...page }).then((reply) => [reply.instances, reply.nextPageToken]));
