// Asks the real scheduler where a job would go, while the job is being typed.
import { ApiError, call, codeOf, messageOf, violationOf } from '../core/api.js';
import { fill, h } from '../core/dom.js';
import { fleet, onChange } from '../core/fleet.js';
import { number, plural } from '../core/format.js';
import { paced, serial } from '../core/live.js';
import { jobLink, remember } from '../core/route.js';
import { canSubmit } from '../core/session.js';
import { byVerdict } from '../parts/colouring.js';
import { advice, funnel, verdict } from '../parts/explanation.js';
import { faultOf } from '../parts/fault.js';
import { fleetMap, offerGroups } from '../parts/map.js';
import { propose } from '../parts/preview.js';
import { button, code, loading, muted, toast } from '../parts/widgets.js';
import { toCommand, toSpec, toYaml } from './try-draft.js';
import { draftForm } from './try-form.js';

/** A count that is no number cannot be sent, so the page refuses it as the server would. */
function badCount() {
  const description = 'give a whole number, from 1';
  return new ApiError('invalid_argument', `count: ${description}`, { field: 'count', description });
}

/** @type {import('../main.js').Page} */
export function tryPage({ query }, signal) {
  const controls = draftForm(query, changed);
  const map = fleetMap();
  const outcome = h('section', { class: 'card outcome' }, loading());
  const group = h('select', { name: 'group', change: regroup });
  const tabs = h('div', { class: 'tabs', role: 'group', 'aria-label': 'Format' });
  const text = h('pre', { class: 'export', tabindex: 0 });
  const refusal = faultOf();
  const submit = button('Submit…', send, 'primary');
  const formats = { CLI: toCommand, YAML: toYaml };
  /** @type {keyof typeof formats} */
  let format = 'CLI';
  let grouping = query.get('group') ?? '';
  let colouring = byVerdict([], []);

  const draw = () => fleet.loaded && map.draw({ group: offerGroups(group, grouping), colouring });

  const ask = serial(async () => {
    const draft = controls.read();
    try {
      if (!/^([1-9]\d{0,8})?$/.test(draft.count)) throw badCount();
      const spec = toSpec(draft);
      const { explanation } = await call('Explain', { spec, all: true });
      const { plan } = await call('Plan', { jobs: [spec] });
      colouring = byVerdict(explanation.nodes, plan.placements);
      fill(outcome, verdict(explanation),
        muted(`${number(plan.placements.length)} of ${plural(spec.count, 'instance')} would start now`),
        funnel(explanation), h('div', { class: 'advice' }, advice(explanation)));
      controls.blame();
      submit.disabled = false;
    } catch (error) {
      if (codeOf(error) === 'unavailable') return;
      if (outcome.querySelector('.loading')) fill(outcome, muted('Mend what is marked to see where the job would go.'));
      controls.blame(violationOf(error));
      submit.disabled = true;
    }
    outcome.classList.toggle('stale', submit.disabled);
    draw();
  });

  function write() {
    const { rules, ...rest } = controls.read();
    remember({ rule: rules.map((rule) => `${rule.word} ${rule.text}`), ...rest, group: grouping });
    fill(text, formats[format]({ rules, ...rest }));
    fill(tabs, /** @type {(keyof typeof formats)[]} */ (Object.keys(formats)).map((name) =>
      h('button', { 'aria-pressed': String(name === format), click: () => choose(name) }, name)));
  }

  function choose(/** @type {keyof typeof formats} */ name) {
    format = name;
    write();
  }

  function changed() {
    refusal.clear();
    write();
    ask();
  }

  function regroup() {
    grouping = group.value;
    write();
    draw();
  }

  async function copy() {
    try {
      await navigator.clipboard.writeText(text.textContent ?? '');
      toast('Copied');
    } catch {
      getSelection()?.selectAllChildren(text);
      toast('The browser does not let the page copy, so the text is selected for you');
    }
  }

  async function send() {
    const draft = controls.read();
    const reply = await propose({ method: 'Submit', request: { jobs: [toSpec(draft)] }, title: `Submit ${draft.name || 'this job'}`, about: code(toCommand(draft)), verb: 'Submit', done: 'Submitted' })
      .catch((error) => refusal.show(messageOf(error)));
    if (reply?.submissions) location.hash = jobLink(reply.submissions[0].job.id);
  }

  write();
  onChange(signal, paced(signal, ask));
  controls.element.append(h('section', { class: 'card' },
    h('header', {}, tabs, h('div', { class: 'actions' }, button('Copy', copy), canSubmit() && submit)), text, refusal.element));
  return h('div', { class: 'page' },
    h('div', { class: 'heading' },
      h('div', {}, h('h1', {}, 'Try a placement'), muted('The real scheduler answers as you type. Trying changes nothing.')),
      h('label', { class: 'check' }, 'Group by', group)),
    h('div', { class: 'columns narrow-first' }, controls.element, h('div', { class: 'stack' }, outcome, map.element)));
}
