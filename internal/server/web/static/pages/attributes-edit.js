// Sets or removes one of the admin's attributes on all the nodes that a selector picks.
import { call, codeOf, violationOf } from '../core/api.js';
import { fill, form, h } from '../core/dom.js';
import { valueCounts } from '../core/fleet.js';
import { naturally, number, plural } from '../core/format.js';
import { answering } from '../core/live.js';
import { remember } from '../core/route.js';
import { faultOf } from '../parts/fault.js';
import { propose } from '../parts/preview.js';
import { selectorField } from '../parts/selector.js';
import { code, labelled, offer, textInput } from '../parts/widgets.js';

const mostNamed = 8;

/** @param {string[]} ids */
const someOf = (ids) => ids.toSorted(naturally).slice(0, mostNamed).join(', ') + (ids.length > mostNamed ? ` and ${number(ids.length - mostNamed)} more` : '');

/** @param {URLSearchParams} query */
export function attributeEditor(query) {
  const picked = h('span', { role: 'status' });
  const selector = selectorField({ label: 'On the nodes where', value: query.get('where') ?? '', placeholder: 'rack=r1, or NODE_ID for all', changed: retarget });
  const operation = offer(h('select', { name: 'operation' }), [['update', 'Set'], ['remove', 'Remove']], query.get('action') === 'remove' ? 'remove' : 'update');
  const names = h('datalist', { id: 'attribute-names' });
  const name = textInput('name', { value: query.get('name') ?? '', class: 'mono', required: true, list: names.id, focus: () => fill(names, [...valueCounts().keys()].map((value) => h('option', { value }))) });
  const value = textInput('value', { value: query.get('value') ?? '', class: 'mono' });
  const types = [['TYPE_UNSPECIFIED', 'As it is'], ['STRING', 'String'], ['NUMBER', 'Number'], ['VERSION', 'Version']];
  const type = offer(h('select', { name: 'type' }), types, (types.find(([known]) => known === query.get('type')) ?? types[0])[0]);
  /** @type {Record<string, ReturnType<typeof faultOf>>} by the field that an error names */
  const faults = { where: selector.fault, name: faultOf(name), value: faultOf(value), '': faultOf() };
  selector.input.required = true;
  const fitOperation = () => (value.disabled = type.disabled = operation.value === 'remove');
  operation.addEventListener('change', fitOperation);

  // In the address, an edit outlasts a reload or a new sign-in.
  function keep() {
    remember({ where: selector.input.value, action: operation.selectedIndex ? operation.value : '', name: name.value, value: value.value, type: type.selectedIndex ? type.value : '' });
  }

  function retarget() {
    keep();
    matches.changed();
  }

  const matches = answering(count, () => fill(picked));

  async function count() {
    const where = selector.input.value.trim();
    try {
      const found = where && (await call('FindNodes', { selector: where }));
      fill(picked, found && `: ${plural(found.nodes.length, 'node')}`);
      selector.fault.clear();
    } catch (error) {
      if (codeOf(error) === 'unavailable') throw error;
      fill(picked);
      selector.fault.showSoon(error);
    }
  }

  async function preview() {
    for (const fault of Object.values(faults)) fault.clear();
    const removing = operation.value === 'remove';
    const attribute = removing ? { name: name.value } : { name: name.value, value: value.value, type: type.value };
    const written = removing ? name.value : `${name.value}=${value.value}`;
    await propose({
      method: 'ChangeAttributes',
      request: { change: { operation: operation.value, nodes: [{ where: selector.input.value, attributes: [attribute] }] } },
      // Of the nodes that match, the plan has only those that would change.
      describe: ({ plan: { nodes } }) => ({
        title: `${removing ? 'Remove' : 'Set'} ${attribute.name} on ${plural(nodes.length, 'node')}`,
        about: [code(written), nodes.length ? ` on ${someOf(nodes)}. Nothing is evicted.` : ' is on all the nodes that match already.'],
        verb: 'Apply',
        done: `${attribute.name} is ${removing ? 'removed' : 'set'}`,
      }),
    }).catch((error) => (faults[violationOf(error)?.field ?? ''] ?? faults['']).show(error));
  }

  for (const control of [operation, name, value, type]) control.addEventListener('input', keep);
  fitOperation();
  matches.refresh();
  return form({ class: 'card editor' }, preview,
    h('h2', {}, 'Edit many nodes'),
    h('div', { class: 'toolbar' },
      h('div', { class: 'field grow' }, h('span', { class: 'label' }, 'On the nodes where', picked), selector.element),
      labelled('Action', operation), labelled('Name', name), labelled('Value', value), labelled('Type', type),
      h('button', { class: 'primary' }, 'Preview…')),
    names, faults.name.element, faults.value.element, faults[''].element);
}
