// Sets or removes one of the admin's attributes on all the nodes that a selector picks.
import { call, messageOf } from '../core/api.js';
import { fill, form, h } from '../core/dom.js';
import { valueCounts } from '../core/fleet.js';
import { naturally, number, plural } from '../core/format.js';
import { serial } from '../core/live.js';
import { remember } from '../core/route.js';
import { faultOf } from '../parts/fault.js';
import { propose } from '../parts/preview.js';
import { selectorField } from '../parts/selector.js';
import { code, labelled, offer, textInput } from '../parts/widgets.js';

const mostNamed = 8;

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
  const faults = { name: faultOf(name), value: faultOf(value) };
  selector.input.required = true;
  const fitOperation = () => (value.disabled = type.disabled = operation.value === 'remove');
  operation.addEventListener('change', fitOperation);

  // In the address, an edit outlasts a reload or a new sign-in.
  function keep() {
    remember({ where: selector.input.value, action: operation.selectedIndex ? operation.value : '', name: name.value, value: value.value, type: type.selectedIndex ? type.value : '' });
  }

  function retarget() {
    keep();
    count();
  }

  async function pick() {
    fill(picked);
    selector.fault.clear();
    if (!selector.input.value.trim()) return undefined;
    const found = await call('FindNodes', { selector: selector.input.value }).catch((error) => selector.fault.showSoon(messageOf(error)));
    if (found) fill(picked, `: ${plural(found.nodes.length, 'node')}`);
    return found?.nodes;
  }
  const count = serial(async () => void (await pick()));

  async function preview() {
    faults.name.clear();
    faults.value.clear();
    const nodes = await pick();
    if (nodes?.length === 0) selector.fault.show('No node matches, so there is nothing to change.');
    if (!nodes?.length) return;
    const removing = operation.value === 'remove';
    const attribute = removing ? { name: name.value } : { name: name.value, value: value.value, type: type.value };
    const some = nodes.sort(naturally).slice(0, mostNamed).join(', ') + (nodes.length > mostNamed ? ` and ${number(nodes.length - mostNamed)} more` : '');
    const where = selector.input.value;
    await propose({
      method: 'ChangeAttributes',
      request: { change: { operation: operation.value, nodes: [{ where, attributes: [attribute] }] } },
      title: `${removing ? 'Remove' : 'Set'} ${name.value} on ${plural(nodes.length, 'node')}`,
      about: [code(removing ? name.value : `${name.value}=${value.value}`), ` on ${some}. Nothing is evicted.`],
      verb: 'Apply',
      done: `${name.value} is ${removing ? 'removed' : 'set'}`,
      async recheck() {
        const now = new Set((await call('FindNodes', { selector: where })).nodes);
        if (now.size !== nodes.length || !nodes.every((id) => now.has(id))) throw new Error('Other nodes match now, so nothing was changed. Cancel, and preview again.');
      },
    }).catch((error) => {
      const goodName = /^[\p{L}\p{N}_./-]+$/u.test(name.value.trim()) && name.value.trim() !== 'NODE_ID';
      faults[goodName && !removing ? 'value' : 'name'].show(messageOf(error));
    });
  }

  for (const control of [operation, name, value, type]) control.addEventListener('input', keep);
  fitOperation();
  count();
  return form({ class: 'card editor' }, preview,
    h('h2', {}, 'Edit many nodes'),
    h('div', { class: 'toolbar' },
      h('div', { class: 'field grow' }, h('span', { class: 'label' }, 'On the nodes where', picked), selector.element),
      labelled('Action', operation), labelled('Name', name), labelled('Value', value), labelled('Type', type),
      h('button', { class: 'primary' }, 'Preview…')),
    names, faults.name.element, faults.value.element);
}
