// A job's rollout, which replaces its instances a few at a time, and where a service answers meanwhile.
import { fill, h } from '../core/dom.js';
import { capital, number } from '../core/format.js';
import { jobRef, nodeLink } from '../core/route.js';
import { owns } from '../core/session.js';
import { clock } from '../core/time.js';
import { hostPort } from './job-state.js';
import { lastLines } from './output.js';
import { badge, bar, card, code, muted, notice, table } from './widgets.js';

/**
 * Whether the job's reason says why its rollout does not go on.
 * @param {Api.Job} job
 */
export const reasonIsAboutRollout = (job) => Boolean(job.rollout) && ['ROLLOUT_HALTED', 'ROLLOUT_BLOCKED', 'ROLLED_BACK'].includes(job.cause);

/**
 * A rollout that is done is no news.
 * @param {Api.Job} job
 */
export const isRollingOut = ({ rollout, ended }) => Boolean(rollout) && rollout?.state !== 'DONE' && !ended;

/** @param {Api.Rollout} rollout */
const title = (rollout) => [capital(rollout.kind.toLowerCase()), ' ', badge(rollout.state)];

/** @param {Api.Rollout} rollout */
const progress = ({ moved, outdated, fromVersion }) =>
  `${number(moved)} moved` + (outdated > 0 ? `, ${number(outdated)} still of ${fromVersion ? 'another' : 'an earlier'} version` : '');

/** @param {Api.Job} job */
export const rolloutLine = (job) =>
  job.rollout && isRollingOut(job) && h('div', { class: 'rollout' }, title(job.rollout), ` ${progress(job.rollout)}`);

/** @param {AbortSignal} signal */
export function rolloutCard(signal) {
  const top = h('div', { class: 'slot' });
  const lines = lastLines(signal);
  const element = h('section', { class: 'card rollout' }, top, lines.element);

  /** @param {Api.Job} job */
  function draw(job) {
    const { rollout, version, count } = job;
    lines.show((owns(job) && !job.spec.hold && rollout?.failedInstance) || '');
    if (!rollout) return;
    const reason = rollout.reason || (reasonIsAboutRollout(job) && job.reason);
    const versions = rollout.fromVersion ? `from version ${rollout.fromVersion} back to ${version}` : rollout.kind === 'ROLLOVER' && `to version ${version}`;
    const facts = [versions, rollout.started && `started ${clock(rollout.started)}`, rollout.ended && `ended ${clock(rollout.ended)}`];
    fill(top,
      h('h2', {}, title(rollout)),
      h('p', {}, progress(rollout), !job.ended && ` · ${number(job.ready)} ready, of ${number(count)} wanted`),
      rollout.outdated > 0 && bar(1 - rollout.outdated / count),
      muted(capital(facts.filter(Boolean).join(', '))),
      reason && notice(reason));
  }

  return { element, draw };
}

/** @param {Api.Description} description */
export function endpointsCard({ job, endpoints }) {
  if (job.ended || Object.keys(job.spec.ports).length === 0) return false;
  const row = (/** @type {Api.Endpoint} */ { index, node, address, ports }) => [
    String(index),
    h('a', { href: nodeLink(node) }, node),
    Object.entries(ports).sort().map(([name, port]) => h('div', {}, code(hostPort(address, port)), ' ', h('small', {}, name))),
  ];
  const element = card(['Endpoints ', h('small', {}, `${number(job.ready)} ready`)],
    endpoints.length ? table(['Index', 'Node', 'Address'], endpoints.map(row)) : muted('No instance is ready.'),
    job.ready > endpoints.length && muted('For the rest, run ', code(`berth endpoints ${jobRef(job.id)}`), '.'));
  element.classList.add('endpoints');
  return element;
}
