// How a signature changes the types of a tool's name and input.

import type { Signature, ToolOptionsByKey, ToolTypes } from '../generated/types.js';
import type { ToolData, ToolInput, ToolName, WorkspaceOptions } from '../types.js';

export type OptionKey<Name> = Name extends `${infer Head}_${infer Tail}` ? `${Head}${Capitalize<Tail>}` : Name;

/** Picks the signatures out of a workspace's options, by option key. */
export type SignatureSlots<Signatures, Options = WorkspaceOptions> = {
  [Key in keyof Signatures]: Key extends keyof ToolOptionsByKey
    ? { signature?: (Signatures[Key] & Signature) | undefined } | Exclude<ToolOptionsByKey[Key], object> | undefined
    : Key extends keyof Options
      ? unknown
      : never;
};

/** The type of a literal would fail each `extends` below for its other fields. A copy does not. */
type Copy<Given> = { [Field in keyof Given]: Given[Field] };

export type SignatureOf<Signatures, Name extends ToolName> =
  Signatures extends Record<OptionKey<Name>, infer Given> ? Copy<Given> : unknown;

type Reshaper = { name: string } | { names: object } | { range: string } | { freeform: true };

type Reshapers<Signatures> = { [Name in ToolName]: Extract<SignatureOf<Signatures, Name>, Reshaper> }[ToolName];

/** `unknown` unless a signature changes a type, so that all other workspaces fit the plain type `Workspace`. */
export type Reshaping<Signatures> = [Reshapers<Signatures>] extends [never] ? unknown : Signatures;

export type SpokenName<Name extends ToolName, Given> = Given extends { name: infer New extends string } ? New : Name;

type Ranged<Input, Given> = Given extends { range: 'lines' }
  ? Omit<Input, 'offset' | 'limit'> & { start_line?: number; end_line?: number }
  : Given extends { range: 'pair' }
    ? Omit<Input, 'offset' | 'limit'> & { line_range?: [first: number, last: number] }
    : Input;

type NewName<Names, Path, Own> = Path extends keyof Names ? Extract<Names[Path], string> : Own;

type Renamed<Value, Names, Prefix extends string> = Value extends readonly (infer Item extends object)[]
  ? Renamed<Item, Names, Prefix>[]
  : Value extends object
    ? {
        [Own in keyof Value as NewName<Names, `${Prefix}${Own & string}`, Own>]: Renamed<
          Value[Own],
          Names,
          `${Prefix}${Own & string}.`
        >;
      }
    : Value;

export type SpokenInput<Name extends ToolName, Given> =
  | (Given extends { names: infer Names }
      ? Renamed<Ranged<ToolInput<Name>, Given>, Names, ''>
      : Ranged<ToolInput<Name>, Given>)
  | (Given extends { freeform: true } ? string : never);

type OwnNames<Signatures> = { [Name in ToolName as SpokenName<Name, SignatureOf<Signatures, Name>>]: Name };

type BothNames<Signatures> = OwnNames<Signatures> & Record<ToolName, unknown>;

type OwnName<Signatures, Name> = Extract<
  OwnNames<Signatures> extends Record<Name & string, infer Own> ? Own : Name,
  ToolName
>;

export type InputByName = { [Name in ToolName]: ToolTypes[Name]['input'] };
export type DataByName = { [Name in ToolName]: ToolTypes[Name]['data'] };

// With no signatures, the next two are the very types that `ToolInput` and `ToolData` index. That lets a caller pass a
// tool name whose type is generic.

export type CallInputs<Signatures> = unknown extends Signatures
  ? InputByName
  : {
      [Name in keyof BothNames<Signatures>]: SpokenInput<
        OwnName<Signatures, Name>,
        SignatureOf<Signatures, OwnName<Signatures, Name>>
      >;
    };

export type CallData<Signatures> = unknown extends Signatures
  ? DataByName
  : { [Name in keyof BothNames<Signatures>]: ToolData<OwnName<Signatures, Name>> };

export type CallName<Signatures> = keyof CallInputs<Signatures> & keyof CallData<Signatures> & string;
