"""A market maker that needs only an MQTT client (pip install paho-mqtt). docs/protocol.md has the protocol.

python bot.py .tickets/trader.json
"""

import json
import queue
import secrets
import socket
import sys
from pathlib import Path

import paho.mqtt.client as mqtt

ticket = json.loads(Path(sys.argv[1]).read_text())
topics, broker = ticket["topics"], ticket["broker"]
replies, turns = queue.SimpleQueue(), queue.SimpleQueue()
books, seq, last_id = {}, None, 0


def on_connect(client, *_):
    client.socket().setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    client.subscribe([(topics["private"], 0), (topics["market"], 0)])


def on_message(client, _, packet):
    global seq
    message = json.loads(packet.payload)
    if message["type"] == "reply":
        replies.put(message)
    elif message["type"] == "fills":
        for fill in message["fills"]:
            print("bought" if fill["side"] == 1 else "sold", fill["quantity"], "at", fill["price"])
    elif message["type"] in ("turn", "end"):
        turns.put(message)
        replies.put(message)
    elif message["type"] == "snapshot" or message["seq"] - 1 == seq:  # after a gap, wait for the next snapshot
        books.update({tuple(book["prefix"]): book for book in message["books"]})
        seq = message["seq"]


def ask(op, **fields):
    """Repeats a request until it is answered. However often it arrives, it takes effect once."""
    global last_id
    last_id += 1
    payload = json.dumps({"op": op, "id": last_id, **fields})
    while True:
        client.publish(topics["requests"], payload)
        try:
            while (message := replies.get(timeout=1)).get("id") != last_id:
                if message["type"] == "end":
                    leave(message)
            return message
        except queue.Empty:
            continue


def leave(end):
    print("The run is over. Digest:", end["digest"])
    client.publish(topics["requests"], '{"op": "bye"}').wait_for_publish(1)
    sys.exit()


def quote(turn, outcome):
    """Ten contracts each side, a cent from the middle of the book."""
    book = books.get((outcome,), {})
    prices = [book[side][0][0] for side in ("bids", "asks") if book.get(side)]
    middle = sum(prices) / len(prices) if prices else 0.5
    trades = [[[outcome], 1, 10, middle - 0.01], [[outcome], -1, 10, middle + 0.01]]
    if refused := ask("replace", trades=trades, step=turn["step"]).get("refused"):
        print("refused:", refused["reason"])


client = mqtt.Client(mqtt.CallbackAPIVersion.VERSION2)
client.username_pw_set(ticket["username"], ticket["password"])
client.will_set(topics["requests"], '{"op": "bye"}')
if broker["tls"]:
    client.tls_set(broker["cafile"])
client.on_connect, client.on_message = on_connect, on_message
client.connect_async(broker["host"], broker["port"])
client.loop_start()

me = secrets.token_hex(8)  # tells the server this process from an earlier one
welcome = ask("hello", client=me)["result"]
last_id, played = welcome["last_id"], 0
ask("cancel_on_disconnect")
while True:
    try:
        turn = turns.get(timeout=1)
    except queue.Empty:
        ask("hello", client=me)  # shows that the bot is still here, and gets a lost turn sent again
        continue
    if turn["type"] == "end":
        leave(turn)
    if turn["turn"] > played:
        played = turn["turn"]
        if turn["kind"] == "act" and turn["commands"] == 0:
            quote(turn, welcome["outcomes"][-1])
        if turn["waits"]:
            ask("done", turn=turn["turn"])
