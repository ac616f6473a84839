// Where a tip goes.

/**
 * Puts a tip under what it tells of, or over it if there is no room, and inside the window.
 * @param {HTMLElement} tip
 * @param {Element} subject
 */
export function placeTip(tip, subject) {
  const { left, top, bottom } = subject.getBoundingClientRect();
  tip.style.left = `${Math.max(8, Math.min(left, document.documentElement.clientWidth - tip.offsetWidth - 8))}px`;
  tip.style.top = `${bottom + tip.offsetHeight + 16 < innerHeight ? bottom + 8 : top - tip.offsetHeight - 8}px`;
}
