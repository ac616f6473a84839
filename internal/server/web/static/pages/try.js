// Asks the real scheduler where a job would go, while the job is being typed.
import { ApiError, call, codeOf } from '../core/api.js';
import { fill, h } from '../core/dom.js';
import { fleet, onChange } from '../core/fleet.js';
import { answering, paced } from '../core/live.js';
import { jobLink, remember } from '../core/route.js';
import { canSubmit } from '../core/session.js';
import { byVerdict } from '../parts/colouring.js';
import { faultOf } from '../parts/fault.js';
import { fleetMap, offerGroups } from '../parts/map.js';
import { propose } from '../parts/preview.js';
import { button, code, loading, muted, toast } from '../parts/widgets.js';
import { toCommand, toSpec, toYaml } from './try-draft.js';
import { draftForm } from './try-form.js';
import { answer, meaning, outcomeOf, rehearse } from './try-outcome.js';

/** A count that is no number cannot be sent, so the page refuses it as the server would. */
function badCount() {
  const description = 'give a whole number, from 1';
  return new ApiError('invalid_argument', `count: ${description}`, [{ fieldViolations: [{ field: 'count', description }] }]);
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
  let replace = false;

  const draw = () => fleet.loaded && map.draw({ group: offerGroups(group, grouping), colouring });

  const answers = answering(ask, () => {
    colouring = byVerdict([], []);
    submit.disabled = true;
    fill(outcome, loading());
    draw();
  });

  async function ask() {
    const draft = controls.read();
    try {
      if (!/^([1-9]\d{0,8})?$/.test(draft.count)) throw badCount();
      const spec = toSpec(draft);
      const { explanation } = await call('Explain', { spec, all: true });
      const rehearsal = await rehearse(spec);
      colouring = byVerdict(explanation.nodes, rehearsal.plan.placements);
      replace = Boolean(rehearsal.request.replace);
      fill(outcome, answer(explanation, rehearsal, spec.count || 1));
      fill(submit, `${outcomeOf(rehearsal.submission).verb}…`);
      controls.blame();
      submit.disabled = false;
    } catch (error) {
      if (codeOf(error) === 'unavailable') throw error;
      if (outcome.querySelector('.loading')) fill(outcome, muted('Mend what is marked to see where the job would go.'));
      controls.blame(error);
      submit.disabled = true;
    }
    outcome.classList.toggle('stale', submit.disabled);
    show();
    draw();
  }

  function write() {
    const { rules, ...rest } = controls.read();
    remember({ rule: rules.map((rule) => `${rule.word} ${rule.text}`), ...rest, group: grouping });
    show();
  }

  function show() {
    fill(text, formats[format](controls.read(), replace));
    fill(tabs, /** @type {(keyof typeof formats)[]} */ (Object.keys(formats)).map((name) =>
      h('button', { 'aria-pressed': String(name === format), click: () => choose(name) }, name)));
  }

  function choose(/** @type {keyof typeof formats} */ name) {
    format = name;
    show();
  }

  function changed() {
    refusal.clear();
    replace = false; // the name may be another job's now
    write();
    answers.changed();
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
    const submitting = async () => {
      const { request } = await rehearse(toSpec(draft));
      return propose({
        method: 'Submit',
        request,
        describe({ submissions: [submission] = [] }) {
          const kind = outcomeOf(submission);
          const about = [meaning(submission), code(toCommand(draft, Boolean(request.replace)))];
          return { ...kind, title: `${kind.verb} ${draft.name || 'this job'}`, about };
        },
      });
    };
    const reply = await submitting().catch(refusal.show);
    if (reply?.submissions) location.hash = jobLink(reply.submissions[0].job.id);
  }

  write();
  onChange(signal, paced(signal, answers.refresh));
  controls.element.append(h('section', { class: 'card' },
    h('header', {}, tabs, h('div', { class: 'actions' }, button('Copy', copy), canSubmit() && submit)), text, refusal.element));
  return h('div', { class: 'page' },
    h('div', { class: 'heading' },
      h('div', {}, h('h1', {}, 'Try a placement'), muted('The real scheduler answers as you type. Trying changes nothing.')),
      h('label', { class: 'check' }, 'Group by', group)),
    h('div', { class: 'columns narrow-first' }, controls.element, h('div', { class: 'stack' }, outcome, map.element)));
}
