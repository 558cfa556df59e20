// Opens the microphone. Its port gives 16-bit samples at `sampleRate`, which is by default the device's own.
export async function openMicrophone(sampleRate) {
  if (!navigator.mediaDevices) throw new Error("Browsers offer the microphone only on localhost or over HTTPS.");
  const audio = new AudioContext();
  sampleRate ??= audio.sampleRate;
  let input = null;
  const close = () => {
    input?.getTracks().forEach((track) => track.stop());
    if (audio.state !== "closed") audio.close();
  };
  try {
    await audio.audioWorklet.addModule(new URL("microphone.js", import.meta.url));
    input = await navigator.mediaDevices.getUserMedia({ audio: { channelCount: 1, echoCancellation: true } });
  } catch (error) {
    close();
    throw new Error(`The microphone can't be used: ${error.message}`);
  }
  const node = new AudioWorkletNode(audio, "microphone", { numberOfOutputs: 0, processorOptions: { sampleRate } });
  audio.createMediaStreamSource(input).connect(node);
  return { track: input.getAudioTracks()[0], port: node.port, sampleRate, close };
}
