// How a job or an instance stands, in the same words on every page.
import { h } from '../core/dom.js';
import { number } from '../core/format.js';
import { badge, bar } from './widgets.js';

/** @param {Api.Job} job */
export function jobBadge(job) {
  if (job.ended) return badge(job.state);
  if (job.cause === 'STOPPING') return badge('stopping');
  if (job.crashes > 0) return badge('crash loop');
  if (job.count === 0) return badge('scaled to 0');
  return badge(job.state === 'PENDING' ? 'waiting' : job.state);
}

/** @param {Api.Instance} instance */
export function instanceBadge(instance) {
  if (instance.stopping) return badge('stopping');
  if (instance.crashes > 0) return badge('crash loop');
  if (instance.pull) return badge('pulling');
  if (instance.state === 'RUNNING' && instance.cause === 'NOT_READY') return badge('not ready');
  return badge(instance.state === 'PENDING' ? 'waiting' : instance.state);
}

/** @param {Api.Job} job */
export const isService = ({ spec }) => spec.restart === 'always';

/**
 * A service or a held job is kept at its count. Any other has work to finish.
 * @param {Api.Job} job
 */
export const isSweep = (job) => job.count > 1 && !isService(job) && !job.spec.hold;

/** @param {Api.Job} job */
export function jobProgress(job) {
  if (!isSweep(job) && (job.ended || job.count === 0)) return job.count > 1 && number(job.count);
  const [part, word] = isSweep(job) ? [job.progress.succeeded, 'done'] : [job.active, 'placed'];
  return h('span', { class: 'progress' }, bar(part / job.count), `${number(part)} of ${number(job.count)} ${word}`);
}

/**
 * The value of one of a job's labels.
 * @param {Api.Job} job
 * @param {string} key
 */
export const labelOf = (job, key) => job.spec.labels.find((label) => label.startsWith(`${key}:`))?.slice(key.length + 1);

/**
 * What a function worker runs.
 * @param {Api.Job} job
 */
export const workOf = (job) => labelOf(job, 'yr.function') ?? labelOf(job, 'yr.instance');

/** @param {Api.Instance} instance */
export const nameOf = ({ job, index }) => `${job}/${index}`;

/**
 * Why an instance or a job waits or has ended, with its exit status.
 * @param {{reason: string, exitCode?: number}} subject
 */
export const outcomeOf = ({ reason, exitCode }) => [exitCode && `exit status ${exitCode}`, reason].filter(Boolean).join(': ');

/**
 * @param {string} address
 * @param {number} port
 */
export const hostPort = (address, port) => `${address.includes(':') ? `[${address}]` : address}:${port}`;
