// The jobs that a job is tied to: its parents and dependants, its group, and its program's other workers.
import { h } from '../core/dom.js';
import { number } from '../core/format.js';
import { jobLink, link } from '../core/route.js';
import { isSweep, jobBadge, jobProgress, labelOf, outcomeOf, workOf } from './job-state.js';
import { card, muted } from './widgets.js';

/** @type {Record<string, string>} */
const dependencies = { AFTER: 'Starts once these have succeeded', AFTER_ANY: 'Starts once these have ended', DEPENDANT: 'These come after it' };

/** @param {Api.Description} description */
export function relativeCards({ job, relatives }) {
  const tied = relatives.filter(({ relation }) => relation in dependencies);
  const [group, workers] = ['GROUP', 'PROGRAM'].map((wanted) => relatives.find(({ relation }) => relation === wanted));
  const program = labelOf(job, 'yr.program');
  return [
    tied.length > 0 && card('Dependencies', tied.map((some) => [h('h3', {}, dependencies[some.relation]), list(some, job)])),
    group && card(`Group ${job.spec.group}`, muted('It starts with these jobs or not at all, and they fail together.'), list(group, job)),
    workers && card(`Workers of ${program}`, list(workers, job),
      h('a', { href: link('jobs', { owner: job.owner, find: `yr.program:${program}` }) }, `List all ${number(workers.total)}`)),
  ];
}

/**
 * @param {Api.Relatives} relatives
 * @param {Api.Job} own
 */
const list = ({ jobs, total }, own) =>
  h('ul', { class: 'relatives' },
    jobs.map((job) => h('li', {},
      job.id === own.id ? h('b', {}, job.name) : h('a', { href: jobLink(job.id) }, job.name),
      jobBadge(job),
      h('small', {}, workOf(job), isSweep(job) && jobProgress(job), job.state === 'FAILED' && !isSweep(job) && ` ${outcomeOf(job)}`))),
    total > jobs.length && h('li', { class: 'muted' }, `and ${number(total - jobs.length)} more`));
