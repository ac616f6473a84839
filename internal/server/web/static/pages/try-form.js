// The controls that describe a job to try.
import { call, codeOf, violationOf } from '../core/api.js';
import { fill, h } from '../core/dom.js';
import { valueCounts } from '../core/fleet.js';
import { faultOf } from '../parts/fault.js';
import { selectorField } from '../parts/selector.js';
import { button, card, labelled, muted, offer, textInput } from '../parts/widgets.js';
import { fields, ruleWords } from './try-draft.js';

/**
 * @param {URLSearchParams} query
 * @param {() => unknown} changed
 */
export function draftForm(query, changed) {
  const hints = { name: 'any', count: '1', cpu: '100m', memory: '64Mi', gpu: '0', spread: 'such as zone', together: 'such as rack', label: 'such as app:web', tolerate: 'a dedication', command: 'none: hold room' };
  const scopes = h('datalist', { id: 'scopes' });
  const inputs = Object.fromEntries(fields.map((name) => {
    const input = textInput(name, { value: query.get(name) ?? '', placeholder: hints[name], input: changed, list: ['spread', 'together'].includes(name) && scopes.id });
    return [name, { input, fault: faultOf(input) }];
  }));
  const general = faultOf();
  const list = h('div', { class: 'rule-list' });
  const labels = liveLabels();
  /** @type {{menu: HTMLSelectElement, selector: ReturnType<typeof selectorField>}[]} */
  let rows = [];
  // In the order that the CLI gives them, so that the copied line is the very same job.
  const filled = () => rows.filter(({ selector }) => selector.input.value.trim()).sort((a, b) => a.menu.selectedIndex - b.menu.selectedIndex);

  function addRule(word = 'on', text = '') {
    const menu = offer(h('select', { name: 'word', 'aria-label': 'Kind of rule' }), ruleWords, ruleWords.some(([known]) => known === word) ? word : 'on');
    const ofInstances = () => menu.value.endsWith('with');
    const example = () => (ofInstances() ? 'app=db @rack' : 'disk=ssd, cpu.cores>=16');
    const selector = selectorField({ label: 'Selector of the rule', value: text, placeholder: example(), changed, labels: () => (ofInstances() ? labels : undefined) });
    const element = h('div', { class: 'rule' }, menu, h('button', { type: 'button', class: 'quiet', 'aria-label': 'Remove the rule', click: remove }, '✕'), selector.element);
    menu.addEventListener('change', () => {
      selector.input.placeholder = example();
      changed();
    });
    function remove() {
      rows = rows.filter((row) => row.menu !== menu);
      element.remove();
      add.focus();
      changed();
    }
    rows.push({ menu, selector });
    list.append(element);
    return selector.input;
  }

  const add = button('Add a rule', () => addRule().focus());
  for (const rule of query.getAll('rule')) addRule(rule.split(' ')[0], rule.replace(/^\S* ?/, ''));
  if (rows.length === 0) addRule();

  /** @type {(...pairs: [string, string][]) => HTMLElement[]} */
  const line = (...pairs) => [
    h('div', { class: 'fields' }, pairs.map(([name, label]) => labelled(label, inputs[name].input))),
    ...pairs.map(([name]) => inputs[name].fault.element),
  ];
  /** Finds the place for a fault by the last step of its field's path. Only a name can clash with the cluster's state. */
  function faultFor(/** @type {unknown} */ error) {
    const path = violationOf(error)?.field ?? (codeOf(error) === 'failed_precondition' ? 'name' : '');
    const [name, index] = path.slice(path.lastIndexOf('.') + 1).split(/[[\]]/);
    const control = name === 'affinities' ? filled()[Number(index)]?.selector : inputs[name === 'labels' ? 'label' : name];
    return control?.fault ?? general;
  }
  const offerScopes = () => fill(scopes, ['node', ...valueCounts().keys()].map((value) => h('option', { value })));

  return {
    element: h('div', { class: 'stack draft', focusin: offerScopes },
      card('Rules', list, add, muted('A comma means AND. Two rules of one kind mean OR.')),
      card('Job',
        line(['count', 'Count'], ['cpu', 'CPU'], ['memory', 'Memory'], ['gpu', 'GPU']),
        line(['spread', 'Spread over'], ['together', 'All in one']),
        line(['label', 'Labels'], ['tolerate', 'Tolerate']),
        line(['name', 'Name'], ['command', 'Command']), general.element, scopes)),

    read() {
      const values = Object.fromEntries(fields.map((name) => [name, inputs[name].input.value.trim()]));
      const rules = filled().map(({ menu, selector }) => ({ word: menu.value, text: selector.input.value.trim() }));
      return /** @type {import('./try-draft.js').Draft} */ ({ ...values, rules });
    },

    /**
     * Puts a refusal beside the field that it is about. With none, it clears them all.
     * @param {unknown} [error]
     */
    blame(error) {
      const guilty = error && faultFor(error);
      for (const fault of [general, ...Object.values(inputs).map((input) => input.fault), ...rows.map((row) => row.selector.fault)]) {
        if (fault === guilty) fault.showSoon(error);
        else fault.clear();
      }
    },
  };
}

/** Counts the labels of live jobs. It is empty until the server has answered. */
function liveLabels() {
  /** @type {import('../parts/complete.js').Vocabulary} */
  const labels = new Map();
  call('ListJobs', { liveOnly: true }).then(({ jobs }) => {
    for (const label of jobs.flatMap((job) => [`berth.job:${job.name}`, ...job.spec.labels])) {
      const [key, ...rest] = label.split(':');
      const values = labels.get(key) ?? new Map();
      labels.set(key, values.set(rest.join(':'), (values.get(rest.join(':')) ?? 0) + 1));
    }
  }, () => {});
  return labels;
}
