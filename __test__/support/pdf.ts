import PdfDocument from 'pdfkit';

/** `draw` fills each page, given its number. */
export async function pdf(pages, draw, options = {}) {
  const document = new PdfDocument({ autoFirstPage: false, ...options });
  for (let page = 1; page <= pages; page++) draw(document.addPage(), page);
  document.end();
  return Buffer.concat(await Array.fromAsync(document));
}

export const prose = (document, page) => {
  for (let line = 1; line <= 20; line++) document.text(`Café sentence ${page}.${line} of the report.`);
};
