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
  patch(element, fresh);
  if (!focused || at < 0 || focused === document.activeElement) return;
  // The control may have moved, and Enter must not go to the one that has taken its place.
  const now = controls(element);
  const twin = [now[at], ...now].find((control) => control?.isEqualNode(focused));
  (twin ?? now[at])?.focus({ preventScroll: true });
}

/** @param {Node} node */
const keyOf = (node) => (node instanceof HTMLElement ? node.dataset.key : undefined);

/**
 * Replaces children, but keeps an element whose data-key is still there, and whatever in it looks the same.
 * So a busy table's rows keep the focus, the selection and the scroll. A keyed element's attributes must never change.
 * @param {Element} parent
 * @param {Node[]} fresh
 */
function patch(parent, fresh) {
  const old = [...parent.childNodes];
  const keyed = Map.groupBy(old, keyOf);
  const wanted = fresh.map((node, i) => {
    if (keyOf(node) === undefined) return keyOf(parent) !== undefined && old[i]?.isEqualNode(node) ? old[i] : node;
    const twin = /** @type {Element | undefined} */ (keyed.get(keyOf(node))?.shift());
    if (twin && !twin.isEqualNode(node)) patch(twin, [...node.childNodes]);
    return twin ?? node;
  });
  const staying = new Set(wanted);
  for (const node of old) if (!staying.has(node)) node.remove();
  /** @type {Node | null} */
  let next = parent.firstChild;
  for (const node of wanted) {
    if (node === next) next = node.nextSibling;
    else parent.insertBefore(node, next);
  }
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
