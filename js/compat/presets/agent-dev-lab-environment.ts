// The result of Agent Dev Lab's `describeWorkspaceEnv`.

import type { DescribeEnvData } from '../../index.js';

export type ByteCaps = { maxReadBytes: number; maxWriteBytes: number };

type PathAccess = {
  /** `'**'` is everything. */
  allowRead: string[] | '**';
  allowWrite: string[];
  denyRead: string[];
  denyWrite: string[];
};

export type LabEnvironment = {
  fileAccess: { root: string } & PathAccess & ByteCaps;
  bashAccess: PathAccess & {
    cwd: string;
    bashTimeoutMs: number;
    /** The sandbox's tier, the runner's id, or `none`. */
    backend: string;
    network: { allowNetwork: boolean; allowedDomains: string[]; deniedDomains: string[] };
  };
  /** Present along with `fetchUrl`. */
  webAccess?: {
    allowedSchemes: string[];
    allowedUrls: string[];
    allowedDomains?: string[];
    deniedDomains?: string[];
    allowPrivateNetwork: boolean;
    fetchTimeoutMs: number;
    maxResponseBytes: number;
    maxRedirects: number;
  };
};

/** `describe_env` reports every limit, although their type marks each as optional. */
const limitsIn = ({ limits }: DescribeEnvData) => limits as Record<keyof typeof limits, number>;

export function localAccess(data: DescribeEnvData, caps: ByteCaps): LabEnvironment {
  const { cwd, allowWrite, denyRead, denyWrite, network } = data;
  const limits = limitsIn(data);
  const readsAll = data.allowRead.some((entry) => ['**', '/**', '/'].includes(entry));
  const paths: PathAccess = { allowRead: readsAll ? '**' : data.allowRead, allowWrite, denyRead, denyWrite };
  return {
    fileAccess: { root: cwd, ...paths, ...caps },
    bashAccess: {
      cwd,
      bashTimeoutMs: Math.min(limits.commandTimeout, limits.maxCommandTimeout),
      backend: data.runner ?? data.sandbox.tier ?? 'none',
      ...paths,
      network: {
        allowNetwork: network.enabled,
        allowedDomains: network.commandHosts ?? ['*'],
        deniedDomains: network.deniedDomains,
      },
    },
  };
}

export function webAccess(data: DescribeEnvData): NonNullable<LabEnvironment['webAccess']> {
  const { allowedUrls, allowedDomains, deniedDomains, allowPrivateNetwork } = data.network;
  const limits = limitsIn(data);
  return {
    allowedSchemes: ['http', 'https'],
    allowedUrls,
    ...(allowedDomains !== null && { allowedDomains }),
    ...(deniedDomains.length > 0 && { deniedDomains }),
    allowPrivateNetwork,
    fetchTimeoutMs: limits.webTimeout,
    maxResponseBytes: limits.maxDownloadBytes,
    maxRedirects: limits.maxRedirects,
  };
}
