// The typings as a list of small facts, so that an addition adds lines and only a break takes one away.

import { readFileSync } from 'node:fs';
import ts from 'typescript';

const printer = ts.createPrinter({ removeComments: true });

/** @param {ts.Node} node */
const textOf = (node) => printer.printNode(ts.EmitHint.Unspecified, node, node.getSourceFile()).replace(/\s+/g, ' ');

/** @param {string} path */
const parse = (path) => ts.createSourceFile(path, readFileSync(path, 'utf8'), ts.ScriptTarget.Latest, true);

/**
 * @param {string} owner
 * @param {ts.TypeNode | undefined} type
 * @returns {string[]}
 */
function typeFacts(owner, type) {
  if (type === undefined || type.kind === ts.SyntaxKind.UndefinedKeyword) return [];
  if (ts.isParenthesizedTypeNode(type)) return typeFacts(owner, type.type);
  if (ts.isUnionTypeNode(type) || ts.isIntersectionTypeNode(type))
    return type.types.flatMap((part) => typeFacts(owner, part));
  if (ts.isArrayTypeNode(type)) return typeFacts(`${owner}[]`, type.elementType);
  if (ts.isTypeLiteralNode(type)) return type.members.flatMap((member) => memberFacts(owner, member));
  if (ts.isFunctionTypeNode(type)) return signatureFacts(owner, type);
  return [`${owner}: ${textOf(type)}`];
}

/**
 * @param {string} owner
 * @param {ts.SignatureDeclaration} signature
 */
function signatureFacts(owner, { parameters, type }) {
  const ofParameter = (parameter, index) =>
    typeFacts(`${owner}(${index + 1}${parameter.questionToken ? '?' : ''})`, parameter.type);
  return [...parameters.flatMap(ofParameter), ...typeFacts(`${owner}()`, type)];
}

/**
 * @param {string} owner
 * @param {ts.TypeElement | ts.ClassElement} member
 */
function memberFacts(owner, member) {
  if (member.name !== undefined && ts.isPrivateIdentifier(member.name)) return [];
  const name = `${owner}.${member.name ? textOf(member.name) : 'new'}${member.questionToken ? '?' : ''}`;
  return ts.isFunctionLike(member) ? signatureFacts(name, member) : typeFacts(name, member.type);
}

/**
 * What is not exported counts too: it is there because something that is exported is made of it.
 * @param {ts.Statement} statement
 */
function declarationFacts(statement) {
  const declaration = ts.isVariableStatement(statement) ? statement.declarationList.declarations[0] : statement;
  const name = declaration.name?.text;
  if (name === undefined) return [];
  if (ts.isFunctionDeclaration(declaration)) return signatureFacts(name, declaration);
  const parents = (declaration.heritageClauses ?? []).flatMap(({ types }) =>
    types.map((type) => `${name} extends ${textOf(type)}`),
  );
  return [
    ...parents,
    ...(declaration.members?.flatMap((member) => memberFacts(name, member)) ?? typeFacts(name, declaration.type)),
  ];
}

/**
 * What a file of typings exports, and all about what it declares.
 * @param {string} path
 */
export function typingsFacts(path) {
  const { statements } = parse(path);
  const exported = statements
    .filter(ts.isExportDeclaration)
    .flatMap((list) => list.exportClause?.elements?.map(({ name }) => name.text) ?? []);
  const declared = statements.flatMap(declarationFacts);
  return [...exported.map((name) => `exports ${name}`), ...declared];
}
