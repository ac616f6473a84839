// The only way in which pages make elements. A string always becomes a text node.

/** @typedef {Node | string | number | false | null | undefined} Leaf */
/** @typedef {Leaf | (Leaf | Leaf[])[]} Child */
/** @typedef {Record<string, string | number | boolean | undefined | ((event: never) => unknown)>} Props */

/**
 * Makes an element. A function among props listens for the event of its name,
 * and a name that starts with "--" is a style variable.
 * @template {keyof HTMLElementTagNameMap} T
 * @param {T} tag
 * @param {Props} props
 * @param {Child[]} children
 */
export function h(tag, props = {}, ...children) {
  const element = document.createElement(tag);
  for (const [name, value] of Object.entries(props)) {
    if (typeof value === 'function') element.addEventListener(name, /** @type {EventListener} */ (value));
    else if (value === undefined || value === false) continue;
    else if (name.startsWith('--')) element.style.setProperty(name, String(value));
    else element.setAttribute(name, value === true ? '' : String(value));
  }
  for (const child of children.flat(2)) {
    if (child || child === 0) element.append(typeof child === 'number' ? String(child) : child);
  }
  return element;
}

/**
 * Gives an element new children, unless they look like those that it has. Live
 * updates so leave the reader's selection alone, and the keyboard keeps its place.
 * @param {Element} element
 * @param {Child[]} children
 */
export function fill(element, ...children) {
  const old = [...element.childNodes];
  const draft = h('div', {}, ...children);
  const folds = element.querySelectorAll('details');
  draft.querySelectorAll('details').forEach((fold, i) => (fold.open = Boolean(folds[i]?.open)));
  const fresh = [...draft.childNodes];
  if (old.length === fresh.length && old.every((node, i) => node.isEqualNode(fresh[i]))) return;
  const focused = element.contains(document.activeElement) && document.activeElement;
  const at = focused ? controls(element).findIndex((control) => control === focused) : -1;
  element.replaceChildren(...fresh);
  if (at >= 0) controls(element)[at]?.focus({ preventScroll: true });
}

/** @param {Element} element */
const controls = (element) => [.../** @type {NodeListOf<HTMLElement>} */ (element.querySelectorAll('a, button, summary'))];

/**
 * Makes a form that never navigates.
 * @param {Props} props
 * @param {() => unknown} act
 * @param {Child[]} children
 */
export function form(props, act, ...children) {
  const element = h('form', props, ...children);
  element.addEventListener('submit', (event) => {
    event.preventDefault();
    act();
  });
  return element;
}
