// One job. The page leads with what needs attention: a failure, a wait or a rollout.
//
// Its description is cheap, and is read again at each change to the job. Its explanation
// can be dear, so it comes apart from the rest and never holds the page up. While the job only goes on waiting, it is paced.
import { call } from '../core/api.js';
import { fill, h } from '../core/dom.js';
import { track } from '../core/fleet.js';
import { paced, serial } from '../core/live.js';
import { here } from '../core/place.js';
import { jobRef, remember } from '../core/route.js';
import { failureCard } from '../parts/failure.js';
import { indexGrid } from '../parts/grid.js';
import { instanceList } from '../parts/instances.js';
import { isService } from '../parts/job-state.js';
import { logCard } from '../parts/logs.js';
import { relativeCards } from '../parts/relatives.js';
import { endpointsCard, isRollingOut, reasonIsAboutRollout, rolloutCard } from '../parts/rollout.js';
import { rulesInWords } from '../parts/rules.js';
import { card, loading, notice, showFailure } from '../parts/widgets.js';
import { jobActions } from './job-actions.js';
import { driftCard, heading, requestCard, whyNot, whyThere } from './job-cards.js';

/** The causes of a wait that more nodes would not end. */
const heldBack = ['THROTTLED', 'PARENTS', 'BACKOFF', 'PREDECESSORS'];

/** @type {import('../main.js').Page} */
export function jobPage({ name, query }, signal) {
  /** @type {import('../parts/logs.js').Pick} */
  let pick = { index: /^\d{1,9}$/.test(query.get('index') ?? '') ? Number(query.get('index')) : undefined, run: query.get('run') ?? '' };
  /** @type {number | undefined} the index that is shown until the user picks one */
  let usualIndex;
  /** @type {Api.Description | undefined} */
  let described;
  /** @type {{about: string, explanation: Api.Explanation} | undefined} */
  let explained;
  let subject = '';
  let timer = 0;

  const body = h('div', { class: 'page job' }, loading());
  const [title, lead, leadingRollout, pastRollout, why] = [1, 2, 3, 4, 5].map(() => h('div', { class: 'slot' }));
  const [ties, request] = [1, 2].map(() => h('div', { class: 'stack' }));
  const shown = { job: name };
  const actions = jobActions(() => refresh());
  const failure = failureCard(signal, open);
  const rollout = rolloutCard(signal);
  const grid = indexGrid((index) => choose({ index, run: '' }));
  const logs = logCard(signal, choose);
  const instances = instanceList(shown, open);
  const parts = [
    h('div', { class: 'heading' }, title, actions.element), actions.fault, failure.element, leadingRollout, lead,
    h('div', { class: 'columns wide-first' },
      h('div', { class: 'stack' }, grid.element, logs.element, instances.element),
      h('div', { class: 'stack' }, ties, why, pastRollout, request)),
  ];

  // A name in the address passes to its owner's next run while the page is open, but never to another owner's.
  async function describe() {
    const latest = await call('DescribeJob', { job: name });
    return !described || latest.job.owner === described.job.owner ? latest : call('DescribeJob', shown);
  }

  const refresh = serial(async () => {
    try {
      const description = await describe();
      if (signal.aborted) return;
      if (description.job.id !== described?.job.id) begin(description.job);
      described = description;
      usualIndex ??= indexToShow(description);
      const index = pick.index ?? usualIndex ?? Math.max(description.indexes.search(/[^.]/), 0);
      draw(description, index);
      const [instance] = await Promise.all([logs.refresh(description, { index, run: pick.run }), instances.refresh()]);
      subject = `${pick.index} ${subjectOf(description, index, instance)}`;
      if (explained?.about !== subject) explain();
      else if (description.job.waiting > 0) explainSoon();
      // A pull's progress, and the end of a crash loop, come with no change to the cluster.
      clearTimeout(timer);
      const isPulling = description.job.spec.image && instances.isStarting;
      if (isPulling || description.job.crashes > 0) timer = setTimeout(() => signal.aborted || refresh(), isPulling ? 500 : 5000);
    } catch (error) {
      showFailure(body, error);
    }
  });

  function begin(/** @type {Api.Job} */ job) {
    shown.job = jobRef(job.id);
    usualIndex = explained = undefined;
    document.title = `${job.name} · Berth`;
  }

  function draw(/** @type {Api.Description} */ description, /** @type {number} */ index) {
    const { job } = description;
    if (!title.isConnected) body.replaceChildren(...parts);
    fill(title, heading(job));
    actions.draw(description);
    failure.draw(description);
    rollout.draw(job);
    const home = isRollingOut(job) ? leadingRollout : pastRollout;
    if (!job.rollout) rollout.element.remove();
    else if (rollout.element.parentNode !== home) home.append(rollout.element);
    grid.draw(description.indexes, index);
    instances.usual = job.ended || !isService(job) ? 'All' : 'Live';
    fill(ties, endpointsCard(description), relativeCards(description));
    fill(request, driftCard(description), card('Rules', rulesInWords(job.spec)), requestCard(job));
    drawExplanation(job);
  }

  function drawExplanation(/** @type {Api.Job} */ job) {
    const explanation = explained?.explanation;
    const isPlaced = explanation?.verdict === 'PLACED';
    const lacksNode = job.unschedulable || (job.waiting > 0 && (!heldBack.includes(job.cause) || explanation?.verdict === 'IMPOSSIBLE'));
    const isTold = reasonIsAboutRollout(job) || (!failure.element.hidden && (Boolean(job.ended) || job.crashes > 0));
    fill(lead, explanation && !isPlaced && lacksNode ? whyNot(explanation, job) : !isTold && job.reason && notice(job.reason));
    fill(why, isPlaced && whyThere(explanation));
  }

  // With no index, the server explains the next instance that waits.
  const explainedIndex = () => pick.index ?? (described?.job.waiting || described?.job.unschedulable ? undefined : usualIndex);

  const explain = serial(async () => {
    if (!described) return;
    const about = subject;
    // The picked instance may have aged out of the history.
    const reply = await call('Explain', { ...shown, index: explainedIndex() }).catch(() => call('Explain', shown)).catch(() => undefined);
    if (!reply) return;
    explained = { about, explanation: reply.explanation };
    drawExplanation(described.job);
  });
  const explainSoon = paced(signal, explain);

  function choose(/** @type {typeof pick} */ picked) {
    pick = picked;
    remember({ index: String(pick.index), run: pick.run });
    return refresh();
  }

  async function open(/** @type {Api.Instance} */ { index, id }) {
    await choose({ index, run: id });
    if (logs.element.hidden) await explain();
    (logs.element.hidden ? (lead.querySelector('.lead') ?? why) : logs.element).scrollIntoView({ block: 'nearest' });
  }

  track(signal, refresh, (change) => !described || [described.job, ...described.relatives.flatMap(({ jobs }) => jobs)].some((job) => change.hasJob(job.name)));
  return h('div', { class: 'page' }, backToJobs(), body);
}

/**
 * While this stays the same, so does the explanation of what has a node.
 * @param {Api.Description} description
 * @param {number} index
 * @param {Api.Instance} [instance]
 */
const subjectOf = ({ job, indexes, driftFound }, index, instance) =>
  [job.id, job.version, job.state, job.waiting > 0, job.rollout?.state, driftFound, index, indexes[index], instance?.id, instance?.state].join();

/**
 * The index whose output a reader most likely wants. There is none until one has run.
 * @param {Api.Description} description
 */
function indexToShow({ failures, indexes }) {
  return [failures[0]?.latest.index ?? -1, indexes.search(/[rn]/), indexes.search(/[sx]/)].find((index) => index >= 0);
}

/** From the list, this goes back to it as it was. */
function backToJobs() {
  const address = here().origin?.address ?? '';
  const isFromList = /^#\/jobs(\?|$)/.test(address);
  const back = (/** @type {MouseEvent} */ event) => {
    if (!isFromList || event.ctrlKey || event.metaKey) return;
    event.preventDefault();
    history.back();
  };
  return h('a', { class: 'back', href: isFromList ? address : '#/jobs', click: back }, 'Jobs');
}
