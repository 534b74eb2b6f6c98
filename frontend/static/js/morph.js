/**
 * Make `target`'s children match `source`'s by editing them in place, so that focus, selection
 * and scroll positions survive. Elements with an id are matched by it.
 * @param {Element} target
 * @param {Element} source
 */
export function morph(target, source) {
  const wanted = new Set([...source.children].map(keyOf));
  const keyed = new Map();
  for (const child of [...target.children].filter(keyOf)) {
    if (wanted.has(keyOf(child))) keyed.set(keyOf(child), child);
    else child.remove();
  }
  let cursor = target.firstChild;
  for (const fresh of [...source.childNodes]) {
    const alike = cursor?.nodeName === fresh.nodeName && !keyOf(cursor) ? cursor : null;
    const kept = keyOf(fresh) ? keyed.get(keyOf(fresh)) : alike;
    if (kept && kept === cursor) cursor = kept.nextSibling;
    else target.insertBefore(kept ?? fresh, cursor);
    if (kept) update(kept, fresh);
  }
  while (cursor) {
    const surplus = cursor;
    cursor = cursor.nextSibling;
    surplus.remove();
  }
}

/** @param {Node} node */
function keyOf(node) {
  return node instanceof Element && node.id ? `${node.nodeName}#${node.id}` : "";
}

/**
 * @param {Node} kept
 * @param {Node} fresh
 */
function update(kept, fresh) {
  if (kept.isEqualNode(fresh)) return;
  if (!(kept instanceof Element && fresh instanceof Element)) {
    kept.nodeValue = fresh.nodeValue;
    return;
  }
  for (const name of new Set([...kept.getAttributeNames(), ...fresh.getAttributeNames()])) {
    const value = fresh.getAttribute(name);
    if (name === "open") continue; // the reader's choice, not the server's
    if (value === null) kept.removeAttribute(name);
    else if (value !== kept.getAttribute(name)) kept.setAttribute(name, value);
  }
  morph(kept, fresh);
  // Once a control has been used, its attributes no longer decide what it shows.
  if (kept instanceof HTMLOptionElement) kept.selected = kept.defaultSelected;
  if (kept instanceof HTMLInputElement) kept.value = kept.defaultValue;
}
