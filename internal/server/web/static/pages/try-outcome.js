// What submitting a draft would come to. Under a live job's name, that is a change to that job.
import { call, codeOf } from '../core/api.js';
import { h } from '../core/dom.js';
import { number, plural } from '../core/format.js';
import { jobLink } from '../core/route.js';
import { canSubmit } from '../core/session.js';
import { effects } from '../parts/effects.js';
import { advice, funnel, verdict } from '../parts/explanation.js';
import { muted } from '../parts/widgets.js';

/** @typedef {{verb: string, done: string, means: string, harmful?: boolean}} Outcome */

/** @type {Record<string, Outcome>} by the outcome of a submission */
const outcomes = {
  CREATED: { verb: 'Submit', done: 'Submitted', means: '' },
  ATTACHED: { verb: 'Submit', done: 'It is live already', means: 'This is the same job, so submitting it changes nothing.' },
  UPDATED: { verb: 'Update', done: 'Updated', means: 'Only its count or priority would change, and nothing would restart.' },
  ROLLING: { verb: 'Roll over', done: 'It is rolling over', means: 'It would be rolled over to this one.' },
  REPLACED: { verb: 'Replace', done: 'Replaced', means: 'All its instances would stop, and then this one would start.', harmful: true },
};

/** @param {Api.Submission} [submission] */
export const outcomeOf = (submission) => outcomes[submission?.outcome ?? 'CREATED'];

/** @param {Api.Submission} submission */
export const meaning = (submission) => submission.outcome !== 'CREATED' && [
  h('a', { href: jobLink(submission.job.id) }, submission.job.name), ' is live', submission.difference && ` with ${submission.difference}`, `. ${outcomeOf(submission).means} `,
];

/**
 * Finds the request that submits a job, which replaces a live one only if there is no other way.
 * @param {{name: string}} spec
 * @returns {Promise<{request: {jobs: object[], replace?: boolean}, plan: Api.Plan, submission?: Api.Submission}>}
 */
export async function rehearse(spec) {
  const request = { jobs: [spec] };
  const plan = async () => ({ request, plan: (await call('Plan', request)).plan });
  if (!spec.name || !canSubmit()) return plan();
  const dryRun = async (/** @type {boolean} */ replace) => {
    const reply = await call('Submit', { ...request, replace, dryRun: true });
    return { request: { ...request, replace }, plan: reply.plan, submission: reply.submissions?.[0] };
  };
  return dryRun(false).catch((error) => {
    if (codeOf(error) === 'failed_precondition') return dryRun(true);
    // Where a job that is past the user's caps would go is still worth knowing, and the explanation says that it is past them.
    if (codeOf(error) === 'permission_denied') return plan();
    throw error;
  });
}

/**
 * @param {Api.Explanation} explanation
 * @param {Awaited<ReturnType<typeof rehearse>>} rehearsal
 * @param {number} count
 */
export function answer(explanation, { plan, submission }, count) {
  const reasons = [funnel(explanation), h('div', { class: 'advice' }, advice(explanation))];
  const change = submission && meaning(submission);
  if (!change) return [verdict(explanation), muted(`${number(plan.placements.length)} of ${plural(count, 'instance')} would start now`), ...reasons];
  const isStuck = plan.unplaced.length > 0 && explanation.verdict !== 'PLACEABLE';
  return [h('p', {}, change), h('div', { class: 'plan' }, effects(plan)), ...(isStuck ? reasons : [])];
}
