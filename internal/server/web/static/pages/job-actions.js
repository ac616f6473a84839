// What its owner can do to a job. Each change names the run by its id, or an open preview could act on the next run of the name.
import { form, h } from '../core/dom.js';
import { number, plural } from '../core/format.js';
import { owns } from '../core/session.js';
import { faultOf } from '../parts/fault.js';
import { labelOf } from '../parts/job-state.js';
import { propose } from '../parts/preview.js';
import { button, textInput } from '../parts/widgets.js';

/** @param {() => unknown} changed */
export function jobActions(changed) {
  const element = h('div', { class: 'actions' });
  const fault = faultOf();
  const count = textInput('count', { type: 'number', min: 0, required: true, 'aria-label': 'Number of instances' });
  const controls = {
    retry: button('', retry, 'primary'),
    rollBack: button('Roll back…', rollBack),
    scale: form({ class: 'actions' }, scale, count, h('button', {}, 'Scale…')),
    stop: button('Stop…', stop, 'harmful'),
  };
  /** @type {Api.Job} */
  let job;

  function draw(/** @type {Api.Description} */ description) {
    job = description.job;
    const { spec, progress, ended } = job;
    // A function worker is of use only to the program that started it.
    const isWorker = Boolean(labelOf(job, 'yr.program'));
    const offered = [
      progress.failed + progress.stopped > 0 && !spec.group && !isWorker && controls.retry,
      description.rollbackVersion > 0 && controls.rollBack,
      !ended && !isGang() && !spec.indexes && !isWorker && controls.scale,
      !ended && controls.stop,
    ].flatMap((control) => (control && owns(job) ? [control] : []));
    // A control that stays is left where it is, as it may have the focus.
    for (const control of Object.values(controls)) if (!offered.includes(control)) control.remove();
    offered.forEach((control, at) => control.parentNode || element.insertBefore(control, element.children[at] ?? null));
    controls.retry.textContent = job.count === 1 || isGang() ? 'Retry…' : `Retry ${unfinished()}…`;
    // This sets the field only until the user types in it.
    count.defaultValue = String(job.count);
  }

  const isGang = () => Boolean(job.spec.gang || job.spec.together);
  const unfinished = () => /** @type {const} */ (['failed', 'stopped']).filter((how) => job.progress[how]).map((how) => `${number(job.progress[how])} ${how}`).join(' and ');

  function change(/** @type {{method: Api.Change} & Omit<import('../parts/preview.js').Wording, 'title'>} */ proposal, request = {}) {
    fault.clear();
    return propose({ ...proposal, request: { jobId: job.id, ...request }, title: `${proposal.verb} ${job.name}` }).catch(fault.show).finally(() => void changed());
  }

  function retry() {
    const about = job.count === 1 || isGang() ? 'It runs again as a whole.' : `The ${unfinished()} run again. What has succeeded stays done.`;
    change({ method: 'Retry', verb: 'Retry', about, done: `${job.name} runs again` });
  }

  // The versions are the preview's own, as the job may have changed since it was drawn.
  function rollBack() {
    fault.clear();
    const describe = (/** @type {import('../parts/preview.js').Reply} */ preview) => ({
      title: `Roll back ${job.name}`,
      about: `It goes from version ${preview.fromVersion} back to version ${preview.job?.version}. That includes any instance that is rolled over before you agree.`,
      verb: 'Roll back',
      done: `${job.name} is rolling back`,
    });
    propose({ method: 'Rollback', request: { jobId: job.id }, describe }).catch(fault.show).finally(() => void changed());
  }

  async function scale() {
    const to = plural(count.valueAsNumber, 'instance');
    const reply = await change({ method: 'Scale', verb: 'Scale', about: `It gets ${to} in all.`, done: `${job.name} is scaled to ${to}` }, { count: count.valueAsNumber });
    if (reply) controls.scale.reset(); // so that the field follows the job again
  }

  function stop() {
    change({ method: 'Stop', verb: 'Stop', about: 'All its instances end, and none restarts.', done: `${job.name} is stopped`, harmful: true });
  }

  return { element, fault: fault.element, draw };
}
