// One job. If it waits, the page leads with why.
import { call, messageOf } from '../core/api.js';
import { fill, form, h } from '../core/dom.js';
import { onChange } from '../core/fleet.js';
import { clock, number, plural, shellWord } from '../core/format.js';
import { paced, serial } from '../core/live.js';
import { jobRef, link, nodeLink, remember } from '../core/route.js';
import { owns } from '../core/session.js';
import { advice, funnel, verdict } from '../parts/explanation.js';
import { faultOf } from '../parts/fault.js';
import { instanceList } from '../parts/instances.js';
import { logView } from '../parts/logs.js';
import { propose } from '../parts/preview.js';
import { reasonIsAboutRollout, rolloutCard } from '../parts/rollout.js';
import { rulesInWords } from '../parts/rules.js';
import { button, card, code, loading, muted, notice, showFailure, textInput } from '../parts/widgets.js';
import { jobBadge } from './jobs.js';

const mostChecked = 1000;
const mostDriftShown = 5;

/** @type {import('../main.js').Page} */
export function jobPage({ name, query }, signal) {
  const body = h('div', { class: 'page' }, loading());
  const [title, lead, logs, actions] = [1, 2, 3, 4].map(() => h('div', { class: 'slot' }));
  const side = h('div', { class: 'stack' });
  const shown = { job: name };
  const instances = instanceList(shown, askAbout);
  /** @type {number | undefined} the instance that is explained, if the user has picked one */
  let index = /^\d{1,9}$/.test(query.get('index') ?? '') ? Number(query.get('index')) : undefined;
  const count = textInput('count', { type: 'number', min: 0, required: true, 'aria-label': 'Number of instances' });
  const fault = faultOf();
  const controls = form({ class: 'actions' }, scale, count, h('button', {}, 'Scale…'), button('Stop…', stop, 'harmful'));
  const parts = [
    h('div', { class: 'heading' }, title, actions), fault.element, lead,
    h('div', { class: 'columns wide-first' }, h('div', { class: 'stack' }, instances.element, logs), side),
  ];
  let run = { id: '', name: '', owner: '', end: new AbortController() };

  // A name in the address passes to its owner's next run while the page is open, but never to another owner's.
  async function find() {
    const { job } = await call('GetJob', { job: name });
    return !run.id || job.owner === run.owner ? job : (await call('GetJob', { job: jobRef(run.id) })).job;
  }

  const refresh = serial(async () => {
    try {
      const job = await find();
      shown.job = jobRef(job.id);
      const fresh = job.id !== run.id;
      if (fresh) instances.finished.checked = Boolean(job.ended) || job.spec.restart !== 'always';
      const [{ explanation }, live] = await Promise.all([
        // The picked instance may have aged out of the history.
        call('Explain', { ...shown, index }).catch(() => call('Explain', shown)),
        call('ListInstances', { ...shown, liveOnly: true, pageSize: mostChecked }),
        instances.refresh(),
      ]);
      const placed = explanation.verdict === 'PLACED';
      const stuck = !placed && (job.waiting > 0 || job.unschedulable);
      fill(title,
        h('h1', {}, job.name, jobBadge(job)),
        muted(job.ended ? `Ended ${clock(job.ended)}` : `${number(job.active)} of ${plural(job.count, 'instance')} placed`, ` · ${shown.job} · submitted by ${job.owner}, ${clock(job.submitted)}`,
          job.active > 0 && [' · ', h('a', { href: link('fleet', { colour: `job:${shown.job}` }) }, 'Show on the map')]));
      const reason = !reasonIsAboutRollout(job) && job.reason;
      // A rollout leads the page until it is done.
      const rollingOut = job.rollout?.state !== 'DONE';
      fill(lead, stuck ? whyNot(explanation, Boolean(job.ended)) : reason && notice(reason), rollingOut && rolloutCard(job));
      fill(side, placed && whyThere(explanation), !rollingOut && rolloutCard(job), driftCard(job, live), card('Rules', rulesInWords(job.spec)), request(job));
      // This sets the field only until the user types in it.
      count.defaultValue = String(job.count);
      if (!owns(job) || job.ended) controls.remove();
      else if (!actions.firstChild) actions.append(controls);
      if (!title.isConnected) body.replaceChildren(...parts);
      if (fresh) begin(job);
    } catch (error) {
      showFailure(body, error);
    }
  });

  function askAbout(/** @type {number} */ picked) {
    index = picked;
    remember({ index: String(picked) });
    refresh().then(() => (lead.querySelector('.lead') ?? side.firstElementChild)?.scrollIntoView({ block: 'nearest' }));
  }

  function begin(/** @type {Api.Job} */ job) {
    run.end.abort();
    run = { id: job.id, name: job.name, owner: job.owner, end: new AbortController() };
    if (!signal.aborted) document.title = `${job.name} · Berth`;
    if (job.spec.hold) logs.replaceChildren();
    else if (owns(job)) logs.replaceChildren(logView(job.id, AbortSignal.any([signal, run.end.signal])));
    else logs.replaceChildren(card('Logs', muted('Only the job’s owner and admins may read its output.')));
  }

  // A change names the run by its id, or an open preview could act on the next run of the name.
  function change(/** @type {Parameters<typeof propose>[0]} */ proposal) {
    fault.clear();
    propose(proposal).then(refresh, (error) => fault.show(messageOf(error)));
  }

  function scale() {
    const to = plural(count.valueAsNumber, 'instance');
    change({ method: 'Scale', request: { jobId: run.id, count: count.valueAsNumber }, title: `Scale ${run.name}`, about: `It gets ${to} in all.`, verb: 'Scale', done: `${run.name} is scaled to ${to}` });
  }

  function stop() {
    change({ method: 'Stop', request: { jobId: run.id }, title: `Stop ${run.name}`, about: 'All its instances end, and none restarts.', verb: 'Stop', done: `${run.name} is stopped`, harmful: true });
  }

  onChange(signal, paced(signal, refresh));
  return h('div', { class: 'page' }, h('a', { class: 'back', href: '#/jobs' }, 'Jobs'), body);
}

/**
 * @param {Api.Explanation} explanation
 * @param {boolean} ended
 */
const whyNot = (explanation, ended) =>
  h('section', { class: 'card lead' },
    h('h2', {}, ended ? 'It found no node. As the fleet is now' : 'Why it waits'),
    verdict(explanation),
    h('div', { class: 'columns wide-first' }, funnel(explanation), h('div', { class: 'advice' }, advice(explanation))));

/** @param {Api.Explanation} explanation */
const whyThere = ({ summary, why, notes }) =>
  card('Why it is there', h('p', {}, summary), h('ul', { class: 'reasons' }, why.map((reason) => h('li', {}, reason))), notes.map((note) => notice(note)));

/**
 * @param {Api.Job} job
 * @param {Api.Replies['ListInstances']} live
 */
function driftCard(job, { instances, nextPageToken }) {
  const drifted = instances.filter(({ drift }) => drift.length);
  return drifted.length > 0 && card(['Drift ', h('small', {}, plural(drifted.length, 'instance'), nextPageToken && ` of the first ${number(mostChecked)}`)],
    h('ul', { class: 'drift' }, drifted.slice(0, mostDriftShown).map(({ index, node, drift }) =>
      h('li', {}, h('b', {}, `${job.name}/${index}`), ' on ', h('a', { href: nodeLink(node) }, node), drift.map((rule) => muted(rule))))),
    muted('Rules act at placement, so nothing is evicted.', job.spec.restart === 'always' && [' ', code(`berth rebalance ${jobRef(job.id)}`), ' moves what has drifted.']));
}

/** @param {Api.Job} job */
function request(job) {
  const { spec } = job;
  const command = [h('pre', {}, spec.command.map(shellWord).join(' ')), !owns(job) && muted('Only the job’s owner and admins see its path and arguments.')];
  const facts = {
    'Each asks for': Object.entries(spec.resources).map(([resource, amount]) => `${amount} ${resource}`).join(', ') || 'the least: 100m cpu, 64Mi memory',
    Command: spec.hold ? 'none: it only holds room' : command,
    Labels: spec.labels.length > 0 && spec.labels.flatMap((label) => [code(label), ' ']),
    Restart: spec.restart || 'never',
    Strategy: spec.strategy,
    Priority: spec.priority,
  };
  return card('Request', h('dl', {}, Object.entries(facts).filter(([, value]) => value).map(([term, value]) => [h('dt', {}, term), h('dd', {}, value)])));
}
