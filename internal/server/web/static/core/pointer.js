// Keeps the page still under the user's hand. A browser drops a click if what was
// pressed has been replaced or has moved by the time that it is released.

// A release can go unseen, as over a menu, so no hold lasts.
const longestHold = 3000;
const aimTime = 600;
let pressedUntil = 0;
let aimingUntil = 0;

const press = () => (pressedUntil = performance.now() + longestHold);
// After a touch, the click comes a moment later than the release.
const release = () => (pressedUntil = Math.min(pressedUntil, performance.now() + 50));
const isIn = (/** @type {Event} */ { target }, /** @type {string} */ css) => target instanceof Element && target.closest(css) !== null;

addEventListener('pointerdown', (event) => event.button === 0 && !isIn(event, 'select') && press(), true);
addEventListener('keydown', (event) => event.key === ' ' && isIn(event, 'button, summary') && press(), true);
for (const type of ['pointerup', 'pointercancel', 'keyup']) addEventListener(type, release, true);
addEventListener('pointermove', (event) => (aimingUntil = isIn(event, 'tbody') ? performance.now() + aimTime : 0), true);
addEventListener('click', () => (pressedUntil = aimingUntil = 0), true);

/** @param {() => number} end */
async function wait(end) {
  const latest = performance.now() + longestHold;
  while (performance.now() < Math.min(end(), latest)) await new Promise((wake) => setTimeout(wake, 20));
}

/** Waits while a button is down. */
export const released = () => wait(() => pressedUntil);

/** Also waits while the pointer moves over a table, so that its rows stay where they are aimed at. */
export const steady = () => wait(() => Math.max(pressedUntil, aimingUntil));
