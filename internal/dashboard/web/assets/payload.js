import { html } from './dom.js';

const tokens = /"(?:[^"\\]|\\.)*"|[{[]\s*[}\]]|[{}[\],:]|[^\s"{}[\],:]+/g;
const deepestIndent = 20;

// Indents and colours JSON token by token, because parsing would round large integers and reorder keys.
// Any other text is returned as it is.
export function prettyJSON(text) {
	try {
		JSON.parse(text);
	} catch {
		return text;
	}
	let depth = 0;
	const lineBreak = (change) => `\n${'  '.repeat(Math.min((depth += change), deepestIndent))}`;
	return text.match(tokens).map((token, i, all) => {
		if (token === '{' || token === '[') return token + lineBreak(1);
		if (token === '}' || token === ']') return lineBreak(-1) + token;
		if (token === ',') return token + lineBreak(0);
		if (token === ':') return ': ';
		if (!token.startsWith('"')) return html('span', { class: 'literal' }, token);
		return html('span', { class: all[i + 1] === ':' ? 'key' : 'string' }, JSON.stringify(JSON.parse(token)));
	});
}
