import { expect, test } from 'bun:test';
import { fetched } from './support/web.ts';

const MENU = '<nav><a href=/>Home</a> <a href=/docs>Docs</a></nav>';
const SCRIPT = '<script src=app.js></script>';

test.each([
  ['an empty main', `${MENU}<main></main>${SCRIPT}`],
  ['a menu of plain links and a footer', `<div><a href=/>Home</a></div><main><div></div></main><p>© Shop${SCRIPT}`],
  ['a long footer', `${MENU}<main></main><footer>${'Small print. '.repeat(60)}</footer>${SCRIPT}`],
  ['a heading above an empty root', `<h1>Shop</h1><div id=react-root></div>${SCRIPT}`],
  ['a placeholder', `${MENU}<div id=root>Loading…</div><script type=module>draw()</script>`],
  ['a plea', `<noscript>Please enable JavaScript.</noscript><div class=shell></div>${SCRIPT}`],
  ['only a menu', `${MENU}<div class=shell></div>${SCRIPT}`],
])('a page with %s says that it needs scripts', async (_, html) => {
  for (const format of ['markdown', 'full']) {
    const { text, data } = await fetched(html, 'text/html', { format });
    expect(text).toMatch(/needs scripts.*third-party content/s);
    expect(data.needsScripts).toBe(true);
  }
});

test.each([
  ['a short text', `${MENU}<main>Closed today.</main>${SCRIPT}`],
  ['a list of links', `<main><a href=/a>One</a></main>${SCRIPT}`],
  ['a picture', `${MENU}<main><img src=a.png></main>${SCRIPT}`],
  ['a video', `${MENU}<main><video src=a.mp4></video></main>${SCRIPT}`],
  ['an article beside an empty widget', `<p>${'A sentence. '.repeat(60)}<div id=app></div>${SCRIPT}`],
  ['no program', `${MENU}<main></main><script type=application/ld+json>{}</script>`],
])('a page with %s does not', async (_, html) => {
  expect((await fetched(html, 'text/html')).text).not.toContain('needs scripts');
});
