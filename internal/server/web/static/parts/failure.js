// What has failed, where, and its last lines.
import { fill, h } from '../core/dom.js';
import { bytes, number, plural } from '../core/format.js';
import { nodeLink } from '../core/route.js';
import { owns } from '../core/session.js';
import { clock, duration } from '../core/time.js';
import { nameOf, outcomeOf } from './job-state.js';
import { lastLines } from './output.js';
import { muted } from './widgets.js';

// While more keep failing in the same way, an example stays long enough to be read.
const readingTime = 10_000;

/**
 * @param {AbortSignal} signal
 * @param {(instance: Api.Instance) => unknown} open
 */
export function failureCard(signal, open) {
  const [top, rest] = [1, 2].map(() => h('div', { class: 'slot' }));
  const lines = lastLines(signal);
  const element = h('section', { class: 'card failure', hidden: true }, top, lines.element, rest);
  /** @type {{instance: Api.Instance, since: number} | undefined} */
  let example;

  function exampleFor(/** @type {Api.Instance} */ latest) {
    const isAlike = example?.instance.jobId === latest.jobId && outcomeOf(example.instance) === outcomeOf(latest);
    if (!example || !isAlike || performance.now() > example.since + readingTime) example = { instance: latest, since: performance.now() };
    return example.instance;
  }

  /** @param {Api.Description} description */
  function draw({ job, indexes, failures }) {
    // What found no node has an explanation instead.
    const [first, ...others] = failures.filter(({ latest }) => latest.cause !== 'UNSCHEDULABLE' || !job.unschedulable);
    element.hidden = !first && (job.state !== 'FAILED' || job.unschedulable);
    if (!first) example = undefined;
    const instance = first && exampleFor(first.latest);
    lines.show(instance?.node && owns(job) ? instance.id : '');
    fill(top, h('h2', {}, title(job, indexes)),
      instance ? [sentence(first, instance), facts(job, instance)] : h('p', {}, outcomeOf(job) || 'Its instances have aged out of the history.'));
    fill(rest,
      others.length > 0 && [h('h3', {}, 'Other failures'), ...others.map((failure) => sentence(failure, failure.latest))],
      job.count > 1 && job.progress.failedIndexes && muted('Failed indexes: ', h('span', { class: 'mono' }, job.progress.failedIndexes.replace(/^(.{200}[^,]*),.*/, '$1, …'))));
  }

  /**
   * @param {Api.Failure} failure
   * @param {Api.Instance} instance
   */
  const sentence = ({ indexes, nodes }, instance) =>
    h('p', {},
      h('button', { class: 'link', 'data-instance': instance.id, click: () => open(instance) }, nameOf(instance)),
      instance.node ? [instance.state === 'SUCCEEDED' ? ' ended on ' : ' failed on ', h('a', { href: nodeLink(instance.node) }, instance.node)] : ' never ran',
      instance.exitCode === undefined ? ': ' : ' with ', h('b', {}, outcomeOf(instance) || (instance.exitCode === 0 ? 'exit status 0' : instance.state.toLowerCase())), '.',
      indexes > 1 && instance.node && ` So did ${number(indexes - 1)} more, ${nodes > 1 ? `on ${number(nodes)} nodes in all` : 'on the same node'}.`);

  return { element, draw };
}

/**
 * @param {Api.Job} job
 * @param {string} indexes
 */
function title(job, indexes) {
  const looping = indexes.split('c').length - 1;
  if (looping > 0) return `${job.count > 1 ? `${number(looping)} of ${number(job.count)} in a crash loop` : 'In a crash loop'}${job.crashes ? `: ${job.crashes} quick ends in a row` : ''}`;
  return job.count > 1 && job.progress.failed > 0 ? `${number(job.progress.failed)} of ${plural(job.count, 'instance')} failed` : 'It failed';
}

/**
 * @param {Api.Job} job
 * @param {Api.Instance} instance
 */
function facts({ spec }, { started, ended, peakMemoryBytes, devices }) {
  const peak = Number(peakMemoryBytes);
  return muted([
    ended && `Ended ${clock(ended)}${started ? `, after ${duration(Date.parse(ended) - Date.parse(started))}` : ''}`,
    peak > 0 && `peak memory ${bytes(peak)}${spec.resources.memory ? `, having asked for ${spec.resources.memory}` : ''}`,
    ...Object.entries(devices).map(([resource, { names }]) => `${resource} ${names.join(', ')}`),
  ].filter(Boolean).join(' · '));
}
