// What Back returns to. The address has the view, and this has the reader's place in it.

/**
 * @typedef {object} Place
 * @property {string} [address] is as it was when the reader left
 * @property {Place} [origin] is where they came from
 * @property {number} scroll
 * @property {{href: string, top: number}} [exit] is the link by which they left, and where it was in the window
 * @property {Record<string, unknown>} kept is for the page's parts
 */

/** @type {Map<number, Place>} by the number that each entry of the history is given */
const places = new Map();
/** @type {Place | undefined} */
let shown;
let returning = new AbortController();

// The browser would scroll before the page has its data.
history.scrollRestoration = 'manual';

/** Gives the place of the history's present entry. */
export function here() {
  if (!history.state) history.replaceState(Math.random(), '');
  const place = places.get(history.state) ?? { origin: shown, scroll: 0, kept: {} };
  places.set(history.state, place);
  return place;
}

addEventListener('hashchange', ({ oldURL }) => shown && Object.assign(shown, { address: new URL(oldURL).hash, scroll: scrollY }));
addEventListener('click', ({ target }) => {
  const link = target instanceof Element && target.closest('main a');
  if (shown) shown.exit = link ? { href: link.getAttribute('href') ?? '', top: link.getBoundingClientRect().top } : undefined;
}, true);
for (const type of ['wheel', 'pointerdown', 'keydown']) addEventListener(type, () => returning.abort(), { capture: true, passive: true });

/**
 * Takes the reader to their place on a page that has just been shown, as its data arrives, unless they move first.
 * @param {HTMLElement} page
 */
export function arrive(page) {
  returning.abort();
  returning = new AbortController();
  shown = here();
  const { scroll, exit } = shown;
  function restore() {
    const link = exit && [...page.querySelectorAll('a')].find((a) => a.getAttribute('href') === exit.href);
    scrollTo(0, link && scroll > 0 ? scrollY + link.getBoundingClientRect().top - exit.top : scroll);
    link?.focus({ preventScroll: true });
    if (link || (!exit && scrollY >= scroll - 1)) returning.abort();
  }
  const observer = new MutationObserver(restore);
  observer.observe(page, { childList: true, subtree: true });
  returning.signal.addEventListener('abort', () => observer.disconnect());
  setTimeout(() => observer.disconnect(), 10_000); // the place may be gone
  restore();
}
