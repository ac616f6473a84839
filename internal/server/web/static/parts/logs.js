// A job's output, one run of one index at a time.
import { call } from '../core/api.js';
import { fill, form, h } from '../core/dom.js';
import { listInstances } from '../core/list.js';
import { jobRef, nodeLink } from '../core/route.js';
import { owns } from '../core/session.js';
import { clock } from '../core/time.js';
import { instanceBadge, nameOf, outcomeOf } from './job-state.js';
import { output } from './output.js';
import { code, muted, offer, textInput } from './widgets.js';

const mostRuns = 20;
const mostMerged = 16;

/**
 * @typedef {object} Pick
 * @property {number} [index]
 * @property {string} run is an instance's id, "all" for every index together, or empty for the index's live or last one
 */

/**
 * @param {AbortSignal} signal
 * @param {(pick: Pick) => unknown} choose
 */
export function logCard(signal, choose) {
  let shown = { key: '', index: 0, end: new AbortController() };
  const indexField = textInput('index', { type: 'number', min: 0, required: true, change: () => picker.requestSubmit() });
  const runMenu = h('select', { name: 'run', 'aria-label': 'Which run' });
  runMenu.addEventListener('change', () => choose({ index: shown.index, run: runMenu.value }));
  const indexLabel = h('label', { class: 'check' }, 'Index', indexField);
  const picker = form({ class: 'actions' }, () => choose({ index: indexField.valueAsNumber, run: '' }), indexLabel, runMenu);
  const [about, screen, more] = [1, 2, 3].map(() => h('div', { class: 'slot' }));
  const element = h('section', { class: 'card logs', hidden: true }, h('header', {}, h('h2', {}, 'Logs'), picker), about, screen, more);

  /**
   * Gives the instance that is shown, if any.
   * @param {Api.Description} description
   * @param {Required<Pick>} pick
   */
  async function refresh({ job, indexes }, { index, run }) {
    element.hidden = job.spec.hold;
    if (job.spec.hold) return undefined;
    const items = await runsOf(job.id, index, run);
    const ran = items.filter(({ node, cause }) => node && cause !== 'NODE_FAULT');
    const mayMerge = job.count > 1 && job.count <= mostMerged;
    const isMerged = run === 'all' && mayMerge;
    const instance = ran.find(({ id }) => id === run) ?? ran.find(({ ended }) => !ended) ?? ran[0];

    indexLabel.hidden = indexes.length < 2 || isMerged;
    indexField.max = String(indexes.length - 1);
    if (index !== shown.index || !indexField.value) indexField.value = String(index);
    shown.index = index;
    const earlier = ran.length > 1 ? ran.map(({ id, node, created, state }) => [id, `${clock(created)}, on ${node}: ${state.toLowerCase()}`]) : [];
    offer(runMenu, [['', 'Current run'], ...earlier, ...(mayMerge ? [['all', 'All indexes together']] : [])], isMerged || (earlier.length && instance?.id === run) ? run : '');
    runMenu.hidden = runMenu.length < 2 || !owns(job);
    fill(about, !isMerged && headline(instance ?? items[0], index, indexes[index]));

    if (!owns(job)) {
      fill(screen, muted('Only the job’s owner and admins may read its output.'));
      return instance;
    }
    // A retry opens a job again, after its merged output has ended.
    if (isMerged) display(`all of ${job.id} ${Boolean(job.ended)}`, { jobId: job.id, tail: 100, tailBytes: 1 << 14 });
    else display(instance?.id ?? '', instance && { instance: instance.id });
    fill(more, (isMerged || instance) && muted('For all of it, run ', code(`berth logs ${jobRef(job.id)}${isMerged || indexes.length < 2 ? '' : `/${index}`}`), '.'));
    return instance;
  }

  function display(/** @type {string} */ key, /** @type {Parameters<typeof output>[0] | undefined} */ wanted) {
    if (key === shown.key) return;
    shown.end.abort();
    shown = { ...shown, key, end: new AbortController() };
    screen.replaceChildren(...(wanted ? [output({ ...wanted, follow: true }, AbortSignal.any([signal, shown.end.signal]))] : []));
  }

  return { element, refresh };
}

/**
 * An index's latest instances, newest first, and the picked one however old it is.
 * @param {string} jobId
 * @param {number} index
 * @param {string} picked
 */
async function runsOf(jobId, index, picked) {
  const { items, next } = await listInstances({ jobId, index, newest: true }, mostRuns);
  if (!next || !/^\d+$/.test(picked) || items.some(({ id }) => id === picked)) return items;
  const older = (await call('GetInstance', { instance: picked }).catch(() => undefined))?.instance;
  return older?.jobId === jobId && older.index === index ? [...items, older] : items;
}

/**
 * @param {Api.Instance | undefined} instance
 * @param {number} index
 * @param {string} [letter]
 */
function headline(instance, index, letter = '.') {
  if (!instance) return muted({ '.': `The job has no index ${index}.`, w: `Index ${index} has yet to start.` }[letter] ?? `Index ${index} has aged out of the history.`);
  return h('p', { class: 'about' },
    h('b', {}, nameOf(instance)), instanceBadge(instance),
    instance.node && h('span', {}, 'on ', h('a', { href: nodeLink(instance.node) }, instance.node)),
    h('span', { class: 'muted' }, outcomeOf(instance)));
}
