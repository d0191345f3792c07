#include "lib/proto/git_protocol.h"

const GitServiceName git_service_names[GIT_SERVICE_COUNT] = {
    [GIT_UPLOAD_PACK] = {"git-upload-pack"},
    [GIT_RECEIVE_PACK] = {"git-receive-pack"},
    [GIT_LFS_AUTHENTICATE_DOWNLOAD] = {"git-lfs-authenticate", "download"},
    [GIT_LFS_AUTHENTICATE_UPLOAD] = {"git-lfs-authenticate", "upload"},
    [GIT_LFS_TRANSFER_DOWNLOAD] = {"git-lfs-transfer", "download"},
    [GIT_LFS_TRANSFER_UPLOAD] = {"git-lfs-transfer", "upload"},
};
