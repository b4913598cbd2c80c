# shellcheck shell=bash
# An S3 and an SFTP server on loopback, for the tests and the benchmark. They run in the background
# of the calling shell, and keep their keys and logs in the current folder.

S3_SECRET=s3-secret-of-the-tests SFTP_PASSWORD='sftp pass/of:the@tests'

# Leaves rclone no config, credentials or endpoint but those that the functions below give it, and
# prefers the one that scripts/setup has installed.
remote_isolate() {
    PATH=$ROOT/build/programs/bin:$PATH
    unset "${!AWS_@}" "${!RCLONE_@}" SSH_AUTH_SOCK XDG_CONFIG_HOME XDG_CACHE_HOME
    export HOME=$PWD/home AWS_EC2_METADATA_DISABLED=true
    mkdir -p "$HOME"
}

# remote_port LOG: waits until a server has logged its address, and prints the port.
remote_port() {
    local deadline=$((SECONDS + 30))
    until grep -sm 1 -oP '127\.0\.0\.1:\K[1-9][0-9]*' "$1"; do
        ((SECONDS < deadline)) || { cat "$1" >&2 && return 1; }
        sleep 0.02
    done
}

# remote_serve_s3 FOLDER: each folder in it is a bucket. Sets S3_PORT and the client's variables.
remote_serve_s3() {
    rclone serve s3 "$1" --addr 127.0.0.1:0 --auth-key "TESTACCESSKEY,$S3_SECRET" \
        --dir-cache-time 0 &>s3.log &
    S3_PORT=$(remote_port s3.log)
    export AWS_ACCESS_KEY_ID=TESTACCESSKEY AWS_SECRET_ACCESS_KEY=$S3_SECRET
    export AWS_ENDPOINT_URL=http://127.0.0.1:$S3_PORT
}

# remote_serve_sftp FOLDER: for the user "me", with the password or ~/.ssh/id_ed25519. Sets SFTP_PORT.
remote_serve_sftp() {
    mkdir -p "$HOME/.ssh"
    ssh-keygen -q -N '' -t ed25519 -f "$HOME/.ssh/id_ed25519"
    ssh-keygen -q -N '' -t ed25519 -f host_ed25519
    ssh-keygen -q -N '' -t ecdsa -f host_ecdsa
    rclone serve sftp "$1" --addr 127.0.0.1:0 --key host_ed25519 --key host_ecdsa --user me \
        --pass "$SFTP_PASSWORD" --authorized-keys "$HOME/.ssh/id_ed25519.pub" \
        --dir-cache-time 0 &>sftp.log &
    # shellcheck disable=SC2034
    SFTP_PORT=$(remote_port sftp.log)
}

# remote_trust PORT [TYPE]: notes one of the SFTP server's keys as that of this port.
remote_trust() {
    echo "[127.0.0.1]:$1 $(<"host_${2:-ecdsa}.pub")" >"$HOME/.ssh/known_hosts"
}
