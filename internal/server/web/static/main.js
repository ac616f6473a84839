// Signs in, and shows the page that the address names.
import { codeOf, keyHeader, messageOf, sessionEvents } from './core/api.js';
import { fill, h } from './core/dom.js';
import { watchFleet } from './core/fleet.js';
import { capital } from './core/format.js';
import { current } from './core/route.js';
import { dropWanted, forget, hasKey, identify, keepWanted, me, signIn, signOut, wanted } from './core/session.js';
import { attributesPage } from './pages/attributes.js';
import { devicesPage } from './pages/fleet-devices.js';
import { outagesPage } from './pages/fleet-outages.js';
import { fleetPage } from './pages/fleet.js';
import { jobPage } from './pages/job.js';
import { jobsPage } from './pages/jobs.js';
import { nodePage } from './pages/node.js';
import { queuePage } from './pages/queue.js';
import { signedOutPage, unreachablePage } from './pages/signed-out.js';
import { tryPage } from './pages/try.js';
import { usagePage } from './pages/usage.js';
import { applyTheme, shell } from './parts/shell.js';
import { empty, toast } from './parts/widgets.js';

/** @typedef {(route: import('./core/route.js').Route, signal: AbortSignal) => HTMLElement} Page */

/**
 * @param {import('./core/route.js').Route} route
 * @returns {[section: string, title: string, page: Page]}
 */
function choose({ page, name }) {
  switch (page) {
    case 'fleet': return name === 'devices' ? ['fleet', 'Devices', devicesPage] : name === 'outages' ? ['fleet', 'Out of use', outagesPage] : ['fleet', 'Fleet', fleetPage];
    case 'nodes': return name ? ['fleet', name, nodePage] : ['fleet', 'Fleet', fleetPage];
    case 'jobs': return name ? ['jobs', name, jobPage] : ['jobs', 'Jobs', jobsPage];
    case 'queue': return ['queue', 'Queue', queuePage];
    case 'usage': return ['usage', 'Usage', usagePage];
    case 'attributes': return ['attributes', 'Attributes', attributesPage];
    case 'try': return ['try', 'Try a placement', tryPage];
    default: return ['', 'Not found', () => empty('There is no such page', h('a', { href: '#/fleet' }, 'Go to the fleet'))];
  }
}

// visit ends with the session, and stay with the page.
let visit = new AbortController();
let stay = new AbortController();
let navigate = () => {};

function leave(reason = '') {
  visit.abort();
  stay.abort();
  navigate = keepWanted;
  keepWanted();
  document.title = 'Sign in · Berth';
  fill(document.body, signedOutPage(reason, start));
}

/**
 * Spends a link, and gives the reason if it is refused. While the server is away, the link stays in the address.
 * @param {string} ticket
 */
async function redeem(ticket) {
  const refusal = await signIn(ticket).then(() => '', (error) => (codeOf(error) === 'unavailable' ? Promise.reject(error) : messageOf(error)));
  history.replaceState(null, '', wanted());
  return refusal;
}

async function start() {
  visit.abort();
  visit = new AbortController();
  const { signal } = visit;
  const { page, query } = current();
  let refusal = '';
  try {
    if (page === 'sign-in') refusal = await redeem(query.get('ticket') ?? '');
    if (!hasKey()) return leave(refusal);
    await identify();
    dropWanted();
    // The fleet's stream outlasts a cookie that is cleared.
    sessionEvents.addEventListener('ended', start, { signal });
    const frame = shell(() => {
      visit.abort();
      signOut().catch(() => {}).then(() => leave()).then(dropWanted);
    });
    navigate = () => {
      stay.abort();
      stay = new AbortController();
      const route = current();
      const [section, title, draw] = choose(route);
      document.title = `${title} · Berth`;
      frame.show(section, draw(route, stay.signal));
    };
    const watching = watchFleet(signal, frame.connected);
    navigate();
    if (refusal) toast(`The link did nothing, and you are still signed in as ${me.name}. ${capital(refusal)}`);
    refusal = '';
    await watching;
  } catch (error) {
    if (signal.aborted) return;
    if (codeOf(error) === 'unauthenticated') {
      forget();
      return leave(refusal || messageOf(error));
    }
    if (!codeOf(error)) reportError(error);
    fill(document.body, unreachablePage(messageOf(error)));
    setTimeout(() => signal.aborted || start(), 2000);
  }
}

addEventListener('hashchange', () => (current().page === 'sign-in' ? start() : navigate()));
// Another tab has signed in or out.
addEventListener('storage', ({ key }) => key === keyHeader && start());
applyTheme();
start();
