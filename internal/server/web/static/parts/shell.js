// What is round every page: the navigation, the connection's state and the account.
import { fill, h } from '../core/dom.js';
import { arrive } from '../core/place.js';
import { me } from '../core/session.js';
import { clock } from '../core/time.js';
import { button } from './widgets.js';

const sections = [['fleet', 'Fleet'], ['jobs', 'Jobs'], ['queue', 'Queue'], ['usage', 'Usage'], ['attributes', 'Attributes'], ['try', 'Try a placement']];
const themeKey = 'Berth-Theme';

export function applyTheme() {
  document.documentElement.dataset.theme = localStorage.getItem(themeKey) ?? '';
}

function switchTheme() {
  const system = matchMedia('(prefers-color-scheme: dark)').matches ? 'dark' : 'light';
  const next = (document.documentElement.dataset.theme || system) === 'dark' ? 'light' : 'dark';
  localStorage.setItem(themeKey, next === system ? '' : next);
  applyTheme();
}

export const brand = () => h('a', { class: 'brand', href: '#/fleet' }, h('img', { src: '/static/icon.svg', alt: '', width: 26, height: 26 }), 'Berth');

/** @param {() => unknown} leave */
export function shell(leave) {
  const nav = h('nav', { 'aria-label': 'Sections' });
  const pulse = h('span', { class: 'pulse' }, 'Connecting');
  const banner = h('div', { class: 'banner', role: 'alert' });
  const main = h('main', { tabindex: -1 });
  let heard = new Date();
  fill(document.body,
    button('Skip to the page', () => main.focus(), 'skip'),
    h('header', { class: 'top' }, brand(), nav,
      h('div', { class: 'account' },
        pulse,
        h('span', { class: 'who' }, me.name, me.name !== me.role && h('small', {}, ` ${me.role}`)),
        h('button', { class: 'quiet theme', 'aria-label': 'Switch between light and dark', title: 'Light or dark', click: switchTheme }),
        button('Sign out', leave, 'quiet'))),
    banner, main, h('div', { id: 'toasts', role: 'status' }));
  return {
    /**
     * @param {string} section
     * @param {HTMLElement} page
     */
    show(section, page) {
      fill(nav, sections.map(([path, title]) => h('a', { href: `#/${path}`, 'aria-current': path === section && 'page' }, title)));
      const first = !main.firstChild;
      main.replaceChildren(page);
      if (!first) main.focus({ preventScroll: true });
      arrive(page);
    },
    connected(/** @type {boolean} */ up) {
      if (up) heard = new Date();
      main.classList.toggle('stale', !up);
      pulse.className = `pulse ${up ? 'on' : 'off'}`;
      fill(pulse, up ? 'Live' : 'Offline');
      fill(banner, !up && `The server does not answer. This page is as of ${clock(heard.toISOString())}, and will catch up by itself.`);
    },
  };
}
