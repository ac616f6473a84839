// Every view is a fragment such as #/fleet?group=rack, so each can be linked to.

/** @typedef {{page: string, name: string, query: URLSearchParams}} Route */
/** @typedef {Record<string, string | string[] | undefined>} Query */

/** @returns {Route} */
export function current() {
  const [, page = '', name = '', query = ''] = /^#\/([^/?]*)\/?([^?]*)\??(.*)$/s.exec(location.hash) ?? [];
  // Unlike decodeURIComponent, this takes a link that was cut off in the middle of an escape.
  const decoded = new URLSearchParams(`name=${name}`).get('name') ?? '';
  return { page: page || 'fleet', name: decoded, query: new URLSearchParams(query) };
}

/**
 * @param {string} path
 * @param {Query} query
 */
export function link(path, query = {}) {
  const pairs = Object.entries(query).flatMap(([key, values]) => [values].flat().flatMap((value) => (value ? [[key, value]] : [])));
  return `#/${path}${pairs.length ? '?' : ''}${new URLSearchParams(pairs)}`;
}

/** @param {string} id */
export const nodeLink = (id) => `#/nodes/${encodeURIComponent(id)}`;

/**
 * How the API and the address name one job for good. A name may mean another owner's job for the next reader.
 * @param {string} id
 */
export const jobRef = (id) => `@${id}`;

/** @param {string} id */
export const jobLink = (id) => `#/jobs/${jobRef(id)}`;

/**
 * Writes controls into the address, beside the page's others, with no new entry in the history.
 * @param {Query} query
 */
export function remember(query) {
  const others = Object.fromEntries(current().query);
  history.replaceState(history.state, '', link(location.hash.slice(2).split('?')[0] || 'fleet', { ...others, ...query }));
}
