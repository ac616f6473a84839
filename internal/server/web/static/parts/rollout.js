// A job's rollout: the replacing of its instances, one at a time.
import { h } from '../core/dom.js';
import { capital, clock, number } from '../core/format.js';
import { badge, card, muted, notice } from './widgets.js';

/**
 * Whether the job's reason says why its rollout does not go on.
 * @param {Api.Job} job
 */
export const reasonIsAboutRollout = (job) => Boolean(job.rollout) && ['ROLLOUT_HALTED', 'ROLLOUT_BLOCKED'].includes(job.cause);

/** @param {Api.Rollout} rollout */
const title = (rollout) => [capital(rollout.kind.toLowerCase()), ' ', badge(rollout.state)];

/** @param {Api.Rollout} rollout */
const progress = ({ moved, outdated }) => `${number(moved)} moved` + (outdated > 0 ? `, ${number(outdated)} still of an earlier version` : '');

/**
 * For the list of jobs, where a rollout that is done is no news.
 * @param {Api.Job} job
 */
export const rolloutLine = ({ rollout }) =>
  rollout && rollout.state !== 'DONE' && h('div', { class: 'rollout' }, title(rollout), ` ${progress(rollout)}`);

/** @param {Api.Job} job */
export function rolloutCard(job) {
  const { rollout } = job;
  if (!rollout) return false;
  const times = [rollout.started && `started ${clock(rollout.started)}`, rollout.ended && `ended ${clock(rollout.ended)}`].filter(Boolean);
  const element = card(title(rollout),
    h('p', {}, progress(rollout)),
    times.length > 0 && muted(capital(times.join(', '))),
    reasonIsAboutRollout(job) && notice(job.reason));
  element.classList.add('rollout');
  return element;
}
