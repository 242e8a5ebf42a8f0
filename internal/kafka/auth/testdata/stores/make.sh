#!/usr/bin/env bash
# Writes these throwaway keys and certificates again, with the tools that operators use.
set -euo pipefail
cd "$(dirname "$0")"
rm -f ./*.pem ./*.key ./*.p12 ./*.jks
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
store=store-s3cret key=key-s3cret

authority() {
	openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 36500 -subj "/CN=$2" -keyout "$work/$1.key" -out "$1.pem"
}

# issue NAME AUTHORITY EXTENSION KEY-OPTION...
issue() {
	openssl req -new "${@:4}" -nodes -subj "/CN=$1" -keyout "$1.key" |
		openssl x509 -req -CA "$2.pem" -CAkey "$work/$2.key" -days 36500 -extfile <(echo "$3") -out "$1.pem"
}

authority ca "Test CA"
authority other-ca "Other CA"
issue broker ca subjectAltName=DNS:localhost -newkey ec -pkeyopt ec_paramgen_curve:P-256
issue client ca extendedKeyUsage=clientAuth -newkey rsa:2048
issue stranger other-ca extendedKeyUsage=clientAuth -newkey ec -pkeyopt ec_paramgen_curve:P-256

openssl pkcs8 -topk8 -in client.key -passout pass:$key -out client-pbes2.key
openssl pkcs8 -topk8 -v1 PBE-SHA1-3DES -in client.key -passout pass:$key -out client-3des.key
openssl rsa -traditional -aes256 -in client.key -passout pass:$key -out client-old.key
openssl pkcs12 -export -name client -in client.pem -inkey client.key -certfile ca.pem -passout pass:$store -out client.p12
openssl pkcs12 -export -legacy -in client.pem -inkey client.key -certfile ca.pem -passout pass:$store -out client-legacy.p12
openssl pkcs12 -export -name stranger -in stranger.pem -inkey stranger.key -passout pass:$store -out "$work/stranger.p12"

keytool -importkeystore -srckeystore client.p12 -srcstorepass $store -srcalias client \
	-destkeystore client.jks -deststoretype JKS -deststorepass $store -destkeypass $key
for source in "$work/stranger.p12" client.p12; do
	keytool -importkeystore -srckeystore "$source" -srcstorepass $store -destkeystore two-keys.p12 -deststorepass $store
done
keytool -importcert -noprompt -file ca.pem -keystore trust.jks -storetype JKS -storepass $store
keytool -importcert -noprompt -file ca.pem -keystore trust.p12 -storepass $store
