import iconv from 'iconv-lite';

/** For each encoding: its name in results, and prose that its users write. */
export const SAMPLES = {
  utf8: ['UTF-8', 'Grüße, 世界 and 😀 all fit here'],
  win1252: ['windows-1252', 'Le café coûte 5 € — “très” cher, déjà à Noël'],
  win1251: ['windows-1251', 'Съешь же ещё этих мягких французских булок'],
  win1250: ['windows-1250', 'Příliš žluťoučký kůň úpěl ďábelské ódy'],
  shiftjis: ['Shift_JIS', 'これは日本語の文章です。表示とソースを確認します'],
  eucjp: ['EUC-JP', 'これは日本語の文章です。表示とソースを確認します'],
  gbk: ['GBK', '这是一个用于测试的中文句子，内容很普通'],
  big5: ['Big5', '這是一個用於測試的中文句子，許多功能都正常'],
  euckr: ['EUC-KR', '이것은 시험을 위한 한국어 문장입니다'],
  utf16le: ['UTF-16LE', 'Grüße, 世界 and 😀 ਊĀ all fit here'],
  utf16be: ['UTF-16BE', 'Grüße, 世界 and 😀 ਊĀ all fit here'],
  utf32le: ['UTF-32LE', 'Grüße, 世界 and 😀 all fit here'],
};

export const encode = (text, encoding) => iconv.encode(text, encoding);

/** The BOMs that a file in the encoding may start with. */
export function marksOf(encoding) {
  if (encoding === 'utf32le') return ['\uFEFF'];
  return encoding.startsWith('utf') ? ['', '\uFEFF'] : [''];
}
