// Builds and updates the page. Strings only ever become text nodes and attribute values, never markup.

export const html = (tag, attributes, ...children) => fill(document.createElement(tag), attributes, children);

export const svg = (tag, attributes, ...children) =>
	fill(document.createElementNS('http://www.w3.org/2000/svg', tag), attributes, children);

const isShown = (value) => value !== false && value !== null && value !== undefined;

function fill(element, attributes, children) {
	for (const [name, value] of Object.entries(attributes)) {
		if (isShown(value)) element.setAttribute(name, value);
	}
	element.append(...children.flat(Infinity).filter(isShown));
	return element;
}

// Gives parent these children, but keeps the nodes that it has, so that focus, selection and scrolling survive.
// Elements that may come, go or move need a data-key.
export function update(parent, ...children) {
	const focused = document.activeElement;
	patchChildren(parent, html('div', {}, children));
	if (document.activeElement !== focused) {
		(focused.isConnected ? focused : parent).focus({ preventScroll: true });
	}
}

function patchChildren(parent, model) {
	const kindOf = (node) => `${node.nodeName} ${node.dataset?.key ?? ''}`;
	const spare = new Map([...parent.childNodes].map((node) => [kindOf(node), []]));
	parent.childNodes.forEach((node) => spare.get(kindOf(node)).push(node));
	const wanted = [...model.childNodes].map((fresh) => {
		const kept = spare.get(kindOf(fresh))?.shift();
		return kept ? patch(kept, fresh) : fresh;
	});
	[...spare.values()].flat().forEach((node) => node.remove());
	let next = parent.firstChild;
	for (const node of wanted) {
		if (node === next) next = next.nextSibling;
		else parent.insertBefore(node, next);
	}
}

function patch(node, model) {
	if (node.nodeType === Node.TEXT_NODE) {
		if (node.data !== model.data) node.data = model.data;
		return node;
	}
	for (const name of node.getAttributeNames()) {
		// Whether a <details> is open is the reader's choice.
		if (!model.hasAttribute(name) && name !== 'open') node.removeAttribute(name);
	}
	for (const { name, value } of model.attributes) {
		if (node.getAttribute(name) !== value && name !== 'open') node.setAttribute(name, value);
	}
	patchChildren(node, model);
	return node;
}
