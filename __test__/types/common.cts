import haft = require('@haft/tools');
import subpath = require('@haft/tools/read');

export const description: string = subpath.createRead({ workspace: haft.createWorkspace() }).description;
